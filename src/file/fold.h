/*
 * Adds up chunks of calls straight from their columns, into a partial call tree. A chunk starts
 * with its stack, so any thread can fold any chunk. Only a call that spans chunks needs those
 * before it, for its duration: that is settled when the partial trees are delivered, in order.
 */
#ifndef FILE_FOLD_H
#define FILE_FOLD_H

#include "file/columns.h"
#include "file/index.h"

/* A few times what a writer puts in one. */
#define FOLD_MOST_CHUNK_EVENTS (1U << 19)

/* What one track's partial trees hand on to the next. All zero is a track that has not started. */
struct fold_carry {
    VECTOR(int64_t) starts; /* of its open frames, on the clock */
    uint64_t clock;         /* time charged to functions, less the probes' cost, times COST_SCALE */
    uint64_t time;
    uint32_t next_sequence;
    size_t chunks_left;
};

struct fold;

/* Whether the recording has each call, and nothing else. */
bool fold_suits(const struct catalog *catalog);

/* With `is_raw`, the probes' cost is left in the calls' extremes. */
struct fold *fold_create(struct catalog *catalog, unsigned version, bool is_raw);

/*
 * The columns are null if they could not be read. Several folds may do this at once. Returns
 * whether the fold has room for more.
 */
bool fold_add_chunk(struct fold *fold, const struct chunk_place *place,
                    const struct columns *columns);

/*
 * Gives the sink a summary for each call path, and empties the fold. `carries` is by track. Only
 * one fold may do this at a time, and each in the order of its chunks.
 */
bool fold_deliver(struct fold *fold, struct fold_carry *carries, struct sink *sink,
                  struct error *error);

void fold_free(struct fold *fold);

#endif
