/* One thread's blocks, in the order that it filled them. */
#ifndef CAPTURE_CALLS_THREAD_QUEUE_H
#define CAPTURE_CALLS_THREAD_QUEUE_H

#include "capture/calls/host_clock.h"
#include "capture/calls/region.h"
#include "decode/calls/unpack.h"

struct queued_block {
    size_t index;
    uint64_t sequence;
    size_t extent; /* words known to be written */
    bool is_finished;
};

struct thread_queue {
    uint64_t key;
    uint64_t process_key;
    struct unpacker unpacker;

    VECTOR(struct queued_block) blocks;
    uint64_t next_sequence;
    size_t words_read; /* of the first block */
    bool has_stalled;  /* the next block was missing at the last look too */

    size_t counters;         /* the block that has them, or 0 */
    bool are_counters_final; /* and have been read so */

    int outer_tid;       /* its id here, once it has been looked for */
    uint64_t last_block; /* when it was found */
    uint64_t last_seen;  /* alive */
    bool is_dead;
    bool has_work;
    bool has_forked; /* and its child is waiting to be read */
};

void thread_queue_enqueue(struct thread_queue *queue, size_t index, uint64_t sequence);

/*
 * Fixes how much of each block the next thread_queue_unpack() reads: of a block that is still being
 * filled, nothing unless `everything` is set. Returns whether there is anything to do.
 */
bool thread_queue_measure(struct thread_queue *queue, const struct region *region, bool everything);

/* The token, if what has been measured starts a child of fork; or 0. */
uint64_t thread_queue_fork_token(const struct thread_queue *queue, const struct region *region);

/* Unpacks what has been measured. Frees the finished blocks, and clears their `is_queued`. */
void thread_queue_unpack(struct thread_queue *queue, struct region *region, uint8_t *is_queued,
                         struct batcher *output);

/* Whether the thread has counters that will change no more. */
bool thread_queue_has_final_counters(const struct thread_queue *queue, const struct region *region);

/* Reads any counters. Measure everything only after a later scan, for the records before this. */
void thread_queue_read_counters(struct thread_queue *queue, const struct region *region,
                                const struct host_clock *clock, enum reading_cause cause);

/* Follows thread_queue_unpack(), with the same output. Frees the counters if they were final. */
bool thread_queue_deliver_counts(struct thread_queue *queue, struct region *region,
                                 uint8_t *is_queued, struct batcher *output, struct error *error);

void thread_queue_free(struct thread_queue *queue);

#endif
