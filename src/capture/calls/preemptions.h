/*
 * When threads were preempted, by the kernel's switch records, and a sink that marks that time on
 * their tracks of calls. A thread that sleeps is not preempted, even once it is ready to run again.
 */
#ifndef CAPTURE_CALLS_PREEMPTIONS_H
#define CAPTURE_CALLS_PREEMPTIONS_H

#include "decode/calls/unpack.h"

/* All zero knows of none. Times are on the recorder's clock. */
struct preemptions {
    struct map threads; /* by thread id */
    uint64_t next_sweep;

    uint64_t seen;   /* the time of all that were reported, in any thread */
    uint64_t marked; /* the part of it that is on tracks */
    uint64_t marks;
    uint64_t elapsed; /* on all tracks of calls together */
    bool has_lost;    /* some records */
    bool has_unmatched_threads;
};

/* These take one thread's records in order. None may be called while a marker is at work. */
void preemptions_begin(struct preemptions *preemptions, uint32_t tid, uint64_t time);
void preemptions_end(struct preemptions *preemptions, uint32_t tid, uint64_t time);
void preemptions_note_sleep(struct preemptions *preemptions, uint32_t tid);
void preemptions_note_exit(struct preemptions *preemptions, uint32_t tid, uint64_t now);
void preemptions_note_loss(struct preemptions *preemptions);

/* Now and then, forgets the threads that have ended. */
void preemptions_sweep(struct preemptions *preemptions, uint64_t now);

void preemptions_free(struct preemptions *preemptions);

/* Passes on one thread's batches, with a SKIP_PREEMPTED for each time that it was preempted. */
struct preemption_marker {
    struct sink sink;
    struct sink *output;
    struct preemptions *preemptions;
    const struct unpacker *unpacker;
    uint64_t time; /* of the last event passed on; UINT64_MAX before the thread's first */
};

/*
 * Returns the sink for the unpacker's next events, which is `output` if `preemptions` is null. The
 * switch records must have been read since those events were made. Each packer may have a marker.
 */
struct sink *preemption_marker_start(struct preemption_marker *marker,
                                     struct preemptions *preemptions,
                                     const struct unpacker *unpacker, struct sink *output);

#endif
