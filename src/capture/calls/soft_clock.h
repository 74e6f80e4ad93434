/*
 * The software clock: the recorder publishes its own time, in nanoseconds, in the region, and
 * probes only load it. Whenever the recorder cannot run, that clock stalls, and this notes when.
 */
#ifndef CAPTURE_CALLS_SOFT_CLOCK_H
#define CAPTURE_CALLS_SOFT_CLOCK_H

#include "base/yield_hook.h"
#include "capture/calls/host_clock.h"
#include "model/catalog.h"

/* The clock read `start` until `end`. */
struct stall {
    /* The tick before: it may have stalled between reading `start` and showing it. */
    uint64_t earliest;
    uint64_t start;
    uint64_t end;
    bool hid_calls;
};

struct soft_clock {
    const struct host_clock *clock;
    uint64_t *counter;
    uint64_t period;
    bool has_own_thread;
    struct yield_hook *hook; /* by which it ticks otherwise */

    bool is_running;
    pthread_t thread; /* the one that ticks */
    uint64_t published;
    uint64_t published_before;

    pthread_mutex_t lock;
    uint64_t counted_from; /* when the first probe began to use it; 0 until then */
    uint64_t stall_count;
    uint64_t stalled_time;
    uint64_t hidden_time;        /* of the stalls in which calls were made */
    VECTOR(struct stall) stalls; /* the latest of the long ones, in order */
};

void soft_clock_prepare(struct soft_clock *soft_clock, const struct host_clock *clock,
                        uint64_t *counter, uint64_t period, struct yield_hook *hook,
                        bool has_own_thread);
void soft_clock_run(struct soft_clock *soft_clock, bool should_run);

/* Stalls count from the first call of this. */
void soft_clock_count_stalls(struct soft_clock *soft_clock);

/* Does nothing but tick for a little while. */
void soft_clock_idle(struct soft_clock *soft_clock);

/* A thread made calls while the clock read `time`. Returns the length of any long stall there. */
uint64_t soft_clock_note_calls_at(struct soft_clock *soft_clock, uint64_t time);

/* Tells the catalog how well the clock kept time. */
void soft_clock_account(struct soft_clock *soft_clock, struct catalog *catalog);

void soft_clock_free(struct soft_clock *soft_clock);

#endif
