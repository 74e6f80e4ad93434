/* One pass over a .sonde file: reads its catalog, and finds its chunks without reading events. */
#ifndef FILE_INDEX_H
#define FILE_INDEX_H

#include "file/chunk.h"
#include "model/recording.h"

struct chunk_place {
    uint64_t offset; /* of its header */
    struct chunk_header header;
};

typedef VECTOR(struct chunk_place) chunk_place_list;

/* A stretch of the file with some hundreds of chunks of events, which are too many to list. */
struct index_page {
    uint64_t offset;
    uint64_t end;
    uint64_t start; /* the earliest of theirs */
    size_t count;
};

struct chunk_index {
    chunk_place_list chunks;         /* of every other type, in the file's order */
    VECTOR(struct index_page) pages; /* by start, and then by offset */
    unsigned version;
    bool is_whole; /* it has its end, and every chunk before that */
    uint64_t file_size;
};

/* Whether a file that starts with these bytes is a recording, or the cut start of one. */
bool index_recognise(const uint8_t *start, size_t size);

/* Damage and a cut end are noted in the catalog; they are not errors. */
bool index_read(int descriptor, const char *path, struct chunk_index *index,
                struct catalog *catalog, struct error *error);

void index_free(struct chunk_index *index);

/* Replaces the list with the page's chunks of events, in the file's order. */
void index_read_page(int descriptor, const struct index_page *page, chunk_place_list *places);

/* Replaces `payload`'s contents. Returns false if they cannot be read or fail their checksum. */
bool index_read_payload(int descriptor, const struct chunk_place *place, byte_buffer *payload);

void index_note_damage(struct diagnostics *diagnostics, uint64_t offset, uint64_t lost);

#endif
