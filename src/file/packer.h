/* A sink that turns batches into chunks of events, and raw pieces into raw chunks. */
#ifndef FILE_PACKER_H
#define FILE_PACKER_H

#include "base/yield_hook.h"
#include "file/columns.h"
#include "model/stream.h"

/* Long enough to compress well; short enough that its columns stay in a processor's cache. */
#define PACKER_CHUNK_EVENTS (1U << 17)

/* Takes one chunk at a time. The header's size and checksum are not filled in. */
struct chunk_sink {
    bool (*take)(struct chunk_sink *sink, const struct chunk_header *header,
                 const byte_buffer *payload, struct error *error);

    /* Whoever compresses chunks for this sink runs it meanwhile. May be null. */
    const struct yield_hook *yield_hook;
};

struct packer;

/* A chunk ends with the batch that brings it to `chunk_events`; a raw one at as many bytes. */
struct packer *packer_create(struct chunk_sink *output, size_t chunk_events, bool compress);
struct sink *packer_sink(struct packer *packer);

/* Has each chunk of events shown to `watch` as it ends, on the thread that ends it. */
typedef void packer_watcher(void *context, const struct chunk_header *header,
                            const struct columns *columns);
void packer_watch(struct packer *packer, packer_watcher *watch, void *context);

/* Instead of CHUNK_EVENTS. */
void packer_set_chunk_type(struct packer *packer, enum chunk_type type);

/* From now on all tracks' chunks end together, and share `chunk_events`. */
void packer_align_tracks(struct packer *packer);

/* Ends every track's and channel's current chunk. Not while batches are coming. */
bool packer_flush(struct packer *packer, struct error *error);

uint64_t packer_event_count(const struct packer *packer);
void packer_free(struct packer *packer);

#endif
