/*
 * Records what threads wait for. With BPF it goes by sightings, which have stacks and wakers.
 * Without, it goes by perf's switch records, and looks at each wait that lasts long enough.
 */
#ifndef CAPTURE_SAMPLES_WAITS_H
#define CAPTURE_SAMPLES_WAITS_H

#include "capture/samples/thread_states.h"
#include "capture/samples/wait_stacks.h"

struct waits {
    struct thread_states states;
    struct wait_stacks *stacks;
    struct translator *translator;
    struct watch *watch; /* or null */
    bool wants_stacks;

    bool has_ended;
    bool is_paused;           /* at the record at hand */
    VECTOR(uint64_t) toggles; /* the times of pauses and resumptions that lie ahead of it */
};

/* Adds the type of track. The arguments must outlive the result. */
struct waits *waits_create(struct translator *translator, struct wait_stacks *stacks,
                           struct watch *watch, bool wants_stacks);
void waits_free(struct waits *waits);

/* Starts on the threads that the sideband knows. Any others are met as they start. */
void waits_begin(struct waits *waits, bool is_paused);

/* Pauses or resumes, as of now. */
void waits_pause(struct waits *waits, bool paused);

/* These take records in order of time, after the translator. Set `states.sink` first. */
void waits_take(struct waits *waits, const struct perf_record *record);
void waits_take_seen(struct waits *waits, const struct seen *seen);

/* All records up to this time have been taken. Looks at some of the threads, or at all. */
void waits_look(struct waits *waits, uint64_t time, bool at_all);

/* Likewise. Puts the waits that are under way on their tracks: the long ones, or all. */
void waits_catch_up(struct waits *waits, uint64_t time, bool at_all);

/* Ends each track where it has got to. */
void waits_finish(struct waits *waits);

#endif
