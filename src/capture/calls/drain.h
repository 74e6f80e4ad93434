/* Empties the region: finds each thread's blocks, has them unpacked in order, and frees them. */
#ifndef CAPTURE_CALLS_DRAIN_H
#define CAPTURE_CALLS_DRAIN_H

#include "capture/calls/observer.h"
#include "capture/calls/region.h"
#include "decode/calls/unpack.h"
#include "os/workers.h"

enum drain_depth {
    DRAIN_FULL_BLOCKS,
    DRAIN_EVERYTHING, /* also what lies in blocks that are still being filled */
    DRAIN_TO_NOW,     /* ... and time the open calls to now */
    DRAIN_LAST,       /* ... and end every thread, which is taken to be still running */
    DRAIN_LAST_DEAD,  /* ... or to have died */
};

struct drain {
    struct region *region;
    struct observer observer;
    struct unpack_context context;
    enum sonde_when_full when_full;
    size_t buffer_blocks; /* how many to keep beyond one for each thread */
    bool is_starved;      /* threads hold every block, and there can be no more */
    bool was_starved;
    bool lacked_space; /* in the buffer's folder, while it was starved */

    VECTOR(struct thread_queue *) queues; /* one a thread */
    struct map queues_by_key;
    VECTOR(uint8_t) is_queued; /* by block */
    id_list snapshot_requests; /* notice slots, freed when the snapshot is taken */
    uint64_t next_check;
    uint64_t next_reading; /* of the counters */
    uint64_t notices_seen_moving;

    struct workers *workers;
    VECTOR(struct batcher *) batchers; /* by worker */
};

/* The caller starts `observer` and `context.processes`. */
void drain_start(struct drain *drain, struct region *region, enum sonde_when_full when_full,
                 size_t worker_count);

/* One look at the region. Never returns STEP_END. */
enum step drain_step(struct drain *drain, struct sink *sink, enum drain_depth depth,
                     struct error *error);

/* In an adaptive recording: reads every thread's counters, for the next look to deliver. */
void drain_read_counters(struct drain *drain, enum reading_cause cause);

/* How long to leave the region alone after a look that was idle. */
uint64_t drain_rest(const struct drain *drain);

/* Lets the threads that asked for a snapshot run on. */
void drain_acknowledge_snapshot(struct drain *drain);

/* Reads the names of the threads that are still alive. */
void drain_name_threads(struct drain *drain);

void drain_free(struct drain *drain);

#endif
