/*
 * A run of one track's events as three columns, which compress far better apart than together:
 * what happened, how long after the last event, and whatever fits neither. See docs/format.md.
 */
#ifndef FILE_COLUMNS_H
#define FILE_COLUMNS_H

#include "file/index.h"
#include "file/section.h"
#include "model/batcher.h"

/*
 * An operation is 0 for a plain leave, FIRST_ENTER + the function for a plain enter, and
 * otherwise 1 + the kind, plus HAS_DETAIL, with the id and the detail in the extras.
 */
#define HAS_DETAIL 32
#define FIRST_ENTER 64
#define MOST_PLAIN_FUNCTIONS (UINT16_MAX + 1 - FIRST_ENTER)

/* A delta of this much or more is in the extras. */
#define LONG_DELTA 255

struct columns {
    byte_buffer operations; /* two bytes an event */
    byte_buffer deltas;     /* one byte an event */
    byte_buffer extras;     /* starts with the stack before the first event */
};

void columns_free(struct columns *columns);
void columns_pack(const struct columns *columns, struct section_codec *codec, bool compress,
                  byte_buffer *payload);
bool columns_unpack(struct columns *columns, struct section_codec *codec, unsigned version,
                    struct bytes payload);

/* The same from a file. Returns false if the chunk is damaged. */
bool columns_read(struct columns *columns, int descriptor, unsigned version,
                  const struct chunk_place *place, struct section_codec *codec);

/* Follows one track from chunk to chunk. All zero is a track that has not started. */
struct column_encoder {
    struct columns columns;
    id_list stack;
    size_t checkpoint_size; /* of the stack that the extras start with */
    bool has_started;
    uint64_t start;
    uint64_t time;
};

void column_encoder_add(struct column_encoder *encoder, const struct batch *batch);

/* Empties the columns for the next chunk. */
void column_encoder_restart(struct column_encoder *encoder);
void column_encoder_free(struct column_encoder *encoder);

/* What is left of some columns. */
struct column_cursor {
    const uint16_t *operations;
    const uint8_t *deltas;
    size_t left;
    struct bytes extras;
    unsigned version; /* of the format */
};

struct column_cursor column_cursor_start(const struct columns *columns, unsigned version);
uint64_t column_cursor_long_delta(struct column_cursor *cursor);

/*
 * Takes one event, whose time is that since the last. If `event->detail` is set, so is the detail.
 * Free its text, even on failure.
 */
bool column_cursor_next(struct column_cursor *cursor, struct event *event, struct detail *detail,
                        uint64_t values[DETAIL_MOST_VALUES]);

/* Whether a frame is within the limits. If not, a warning names the limit. */
bool columns_may_push(const struct catalog *catalog, uint64_t depth, uint64_t function);

/* A function that the catalog lacks is added to it, unnamed. */
void columns_require_function(struct catalog *catalog, uint32_t function);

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
