/* Appends chunks to a .sonde file, each after the catalog entries that it refers to. */
#ifndef FILE_WRITER_H
#define FILE_WRITER_H

#include "file/catalog_codec.h"
#include "file/packer.h"
#include "file/section.h"

#define WRITER_SMALLEST_LIMIT (16U << 10)

struct writer {
    struct chunk_sink sink;
    int descriptor;
    const char *path; /* for messages */
    struct catalog *catalog;
    struct catalog_mark mark;

    uint64_t limit; /* set it, if at all, before the first chunk */
    bool is_full;   /* a chunk was refused because of the limit */
    bool is_broken; /* a write failed, perhaps half way, so nothing may follow */
    uint64_t size;
    uint64_t event_count;

    struct section_codec codec;
    byte_buffer pending;
};

/* Writes the file's header. The descriptor stays the caller's. */
bool writer_begin(struct writer *writer, int descriptor, const char *path, struct catalog *catalog,
                  struct error *error);

/* From now on, compressing and writing for this file go in slices whenever the hook is set. */
void writer_yield_to(struct writer *writer, const struct yield_hook *hook);

/* Copies what `original` has written so far to another file, and continues there. */
bool writer_branch(struct writer *writer, int descriptor, const char *path,
                   const struct writer *original, struct error *error);

/* Records gaps that belong to this file alone, and not to the catalog. */
bool writer_add_gap(struct writer *writer, struct message cause, const char *remedy, uint64_t lost,
                    struct error *error);

/* Writes what is new in the catalog. */
bool writer_sync(struct writer *writer, struct error *error);

/* Writes the rest of the catalog, and the chunk which says that the file is whole. */
bool writer_end(struct writer *writer, struct error *error);

void writer_free(struct writer *writer);

#endif
