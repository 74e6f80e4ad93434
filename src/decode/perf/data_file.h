/* Reads perf.data, in its file or its pipe form, a record at a time and in little memory. */
#ifndef DECODE_PERF_DATA_FILE_H
#define DECODE_PERF_DATA_FILE_H

#include "base/options.h"
#include "decode/perf/data_header.h"
#include "model/recording.h"

/* Of every format that is a perf.data file. */
struct perf_file {
    int descriptor;
    const char *path;
    uint64_t size;
    struct perf_header header;

    uint64_t offset; /* of the next record */
    uint64_t end;    /* of the records */

    /* Why the records ended early, at `offset`; null if they did not. */
    const char *damage;
    bool is_cut;

    byte_buffer window; /* the file, from `window_offset` */
    uint64_t window_offset;
    uint64_t header_end; /* of the records that opening has already taken into the header */

    struct ZSTD_DCtx_s *decompressor;
    struct bytes packed; /* the rest of a compressed record */
    uint64_t packed_offset;
    bool has_more_packed;
    byte_buffer unpacked;
    size_t unpacked_taken;
};

bool perf_file_recognise(struct bytes start);

/*
 * Fills in the header; in the pipe form, from the records that lead. The descriptor and the path
 * stay the caller's. Close the file whether or not this succeeds.
 */
bool perf_file_open(struct perf_file *file, int descriptor, uint64_t size, const char *path,
                    struct error *error);

/*
 * Gives every record in the file's order, each compressed one followed by those that it holds. A
 * record is valid until the next call; read its payload with file_read_at(). False at the end.
 */
bool perf_file_next(struct perf_file *file, struct perf_record *record);

/* After the end: warns if the file was cut or damaged. */
void perf_file_note_end(const struct perf_file *file, struct diagnostics *diagnostics);

void perf_file_close(struct perf_file *file);

#endif
