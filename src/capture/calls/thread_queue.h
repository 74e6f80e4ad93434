/* One thread's blocks, in the order that it filled them. */
#ifndef CAPTURE_CALLS_THREAD_QUEUE_H
#define CAPTURE_CALLS_THREAD_QUEUE_H

#include "capture/calls/region.h"
#include "decode/calls/unpack.h"

struct queued_block {
    size_t index;
    uint64_t sequence;
    size_t extent; /* words known to be written */
    bool is_finished;
};

struct lane {
    uint64_t key;
    uint64_t process_key;
    struct unpacker unpacker;

    VECTOR(struct queued_block) queue;
    uint64_t next_sequence;
    size_t words_read; /* of the first in the queue */
    bool has_stalled;  /* the next block was missing at the last look too */

    uint64_t last_block; /* when it was found */
    uint64_t last_seen;  /* alive */
    bool is_dead;
    bool has_work;
    bool has_forked; /* and its child is waiting to be read */
};

void lane_enqueue(struct lane *lane, size_t index, uint64_t sequence);

/*
 * Fixes how much of each block the next lane_unpack() reads: of a block that is still being
 * filled, nothing unless `everything` is set. Returns whether there is anything to do.
 */
bool lane_measure(struct lane *lane, const struct region *region, bool everything);

/* The token, if what has been measured starts a child of fork; or 0. */
uint64_t lane_fork_token(const struct lane *lane, const struct region *region);

/* Unpacks what has been measured. Frees the finished blocks, and clears their `is_queued`. */
void lane_unpack(struct lane *lane, struct region *region, uint8_t *is_queued,
                 struct batcher *output);

void lane_free(struct lane *lane);

#endif
