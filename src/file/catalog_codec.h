/* A catalog as tagged entries, written a little at a time. See docs/format.md. */
#ifndef FILE_CATALOG_CODEC_H
#define FILE_CATALOG_CODEC_H

#include "base/bytes.h"
#include "model/catalog.h"

/* How much of a catalog a file already holds. All zero is none. */
struct catalog_mark {
    bool has_begun;
    size_t modules;
    size_t functions;
    size_t function_changes;
    size_t sites;
    size_t track_changes;
    uint32_t types_checksum;
    size_t phases;
    uint64_t diagnostics_changes;
    uint64_t metadata_changes;
};

/*
 * Appends entries for what has changed since the mark, and moves the mark on. `addresses` gets
 * the entries that are worth a second copy. Returns true if it stopped early, to bound their size.
 */
bool catalog_encode(struct catalog *catalog, struct catalog_mark *mark, byte_buffer *entries,
                    byte_buffer *addresses);

/* Returns false where the entries stop making sense. */
bool catalog_decode(struct catalog *catalog, struct bytes entries, unsigned version);

#endif
