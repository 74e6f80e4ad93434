/* Every format that can be read, and every decoder of a recording's raw bytes. */
#ifndef DECODE_TABLE_H
#define DECODE_TABLE_H

#include "decode/format.h"
#include "file/raw.h"

/* For a live source that records its raw bytes, and not events. */
struct raw_decoder {
    const char *source;
    struct stream *(*decode)(const struct raw_recording *recording, struct error *error);

    /* Lists the packets, for `sonde dump`. */
    bool (*dump)(const struct raw_recording *recording, FILE *output, struct error *error);
};

extern const struct format addresses_format;
extern const struct format callgrind_format;
extern const struct format enclave_dump_format;
extern const struct format folded_format;
extern const struct format gmon_format;
extern const struct format native_format;
extern const struct format optee_format;
extern const struct format perf_data_format;
extern const struct format perf_script_format;
extern const struct format pprof_format;
extern const struct format pt_log_format;      /* simple-pt's dumps in a kernel log */
extern const struct format pt_perf_format;     /* perf.data */
extern const struct format pt_raw_format;      /* bare packets, such as simple-pt's PREFIX.N */
extern const struct format pt_sideband_format; /* simple-pt's PREFIX.sideband: every processor */
extern const struct format swo_format;
extern const struct format teeperf_format;

/* In the order in which they are tried: those with a magic number first. It ends with null. */
extern const struct format *const format_table[];

/* Returns an index in format_table, or -1. */
int format_table_find(const char *name, struct error *error);

/* Their names, with commas between, for the caller to free. */
char *format_table_names(void);

/* Null if the source has none. */
const struct raw_decoder *raw_decoder_find(const char *source);

#endif
