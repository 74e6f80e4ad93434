/* Tells the decoder of probes' words what only a recorder can know: its clocks, and /proc. */
#ifndef CAPTURE_CALLS_OBSERVER_H
#define CAPTURE_CALLS_OBSERVER_H

#include "capture/calls/descendants.h"
#include "capture/calls/soft_clock.h"
#include "decode/calls/processes.h"

struct observer {
    struct process_observer interface;
    const struct host_clock *clock;
    struct soft_clock *soft_clock;
    struct descendants *descendants; /* null unless there is a command or a target */
    struct coverage *coverage;       /* null if there is no sampler */
    struct patcher *patcher;         /* null unless code is patched; the caller sets it */
    uid_t user;                      /* whom the command runs as; the caller sets it */
};

void observer_start(struct observer *observer, const struct host_clock *clock,
                    struct soft_clock *soft_clock, struct descendants *descendants,
                    struct coverage *coverage);

#endif
