/*
 * Delivers each system call as an enter and a leave, alone or among the events of another source:
 * the host. A host's events come late, so calls wait here until it is known where they belong.
 */
#ifndef CAPTURE_SYSCALLS_SYSCALL_EVENTS_H
#define CAPTURE_SYSCALLS_SYSCALL_EVENTS_H

#include "capture/syscalls/syscall_catalog.h"

#define TIMELINE_RING_SIZE (16U << 20)

/* Set the first three members, and the rest to zero. */
struct timeline {
    struct scribe *scribe;
    bool has_host;
    uint64_t origin; /* the tracer's clock when the events' read 0; it may be kept up to date */

    /* If it is: when, and how fast it moves. A record can be much older than the last update. */
    uint64_t origin_read_at;
    double drift;

    VECTOR(struct strand *) strands;
    struct map by_tid;    /* those that still make calls */
    struct map by_thread; /* those that the host still has events for */
};

/* Takes in some of what the kernel has sent. Returns whether there may be more. */
bool timeline_listen(struct timeline *timeline);

/* Takes in all that it had sent by now. */
void timeline_catch_up(struct timeline *timeline);

/* Passes on a batch of the host's, with the calls that came before its last event. */
bool timeline_weave(struct timeline *timeline, const struct batch *batch, struct sink *sink,
                    struct error *error);

/* Passes on the calls that ended by `time`. The host must have delivered all up to then. */
bool timeline_release(struct timeline *timeline, uint64_t time, struct sink *sink,
                      struct error *error);

void timeline_free(struct timeline *timeline);

#endif
