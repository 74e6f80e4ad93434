/*
 * A run of one track's events as three columns, which compress far better apart than together:
 * what happened, how long after the last event, and whatever fits neither. See docs/format.md.
 */
#ifndef FILE_COLUMNS_H
#define FILE_COLUMNS_H

#include "file/chunk.h"
#include "file/section.h"
#include "model/batcher.h"

struct columns {
    byte_buffer operations; /* two bytes an event */
    byte_buffer deltas;     /* one byte an event */
    byte_buffer extras;     /* starts with the stack before the first event */
};

void columns_free(struct columns *columns);
void columns_pack(const struct columns *columns, struct section_codec *codec, bool compress,
                  byte_buffer *payload);
bool columns_unpack(struct columns *columns, struct section_codec *codec, struct bytes payload);

/* Follows one track from chunk to chunk. All zero is a track that has not started. */
struct column_encoder {
    struct columns columns;
    id_list stack;
    bool has_started;
    uint64_t start;
    uint64_t time;
};

void column_encoder_add(struct column_encoder *encoder, const struct batch *batch);

/* Empties the columns for the next chunk. */
void column_encoder_restart(struct column_encoder *encoder);
void column_encoder_free(struct column_encoder *encoder);

/* Where a track's events have got to. */
struct column_position {
    size_t depth;
    uint64_t time;
};

/*
 * Gives the events to the batcher and moves `position` on. If `continues` is false, the chunk does
 * not follow on from `position`, and events that rebuild the stack come first. Functions that the
 * catalog lacks are added to it, unnamed. Returns false where the columns stop making sense.
 */
bool columns_decode(const struct columns *columns, const struct chunk_header *header,
                    unsigned version, bool continues, struct column_position *position,
                    struct catalog *catalog, struct batcher *batcher);

#endif
