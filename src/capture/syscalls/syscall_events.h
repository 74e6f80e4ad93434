/*
 * Delivers each system call as an enter and a leave, alone or among the events of another source:
 * the host. A host's events come late, so calls wait here until it is known where they belong.
 */
#ifndef CAPTURE_SYSCALLS_SYSCALL_EVENTS_H
#define CAPTURE_SYSCALLS_SYSCALL_EVENTS_H

#include "capture/syscalls/syscall_catalog.h"

#define SYSCALL_EVENTS_RING_SIZE (16U << 20)

/* Set the first three members, and the rest to zero. */
struct syscall_events {
    struct syscall_catalog *names;
    bool has_host;
    uint64_t origin; /* the tracer's clock when the events' read 0; it may be kept up to date */

    /* If it is: when, and how fast it moves. A record can be much older than the last update. */
    uint64_t origin_read_at;
    double drift;

    VECTOR(struct traced_thread *) strands;
    struct map by_tid;    /* those that still make calls */
    struct map by_thread; /* those that the host still has events for */
};

/* Takes in some of what the kernel has sent. Returns whether there may be more. */
bool syscall_events_listen(struct syscall_events *events);

/* Takes in all that it had sent by now. */
void syscall_events_catch_up(struct syscall_events *events);

/* Passes on a batch of the host's, with the calls that came before its last event. */
bool syscall_events_weave(struct syscall_events *events, const struct batch *batch,
                          struct sink *sink, struct error *error);

/* Passes on the calls that ended by `time`. The host must have delivered all up to then. */
bool syscall_events_release(struct syscall_events *events, uint64_t time, struct sink *sink,
                            struct error *error);

void syscall_events_free(struct syscall_events *events);

#endif
