/* Delivers each system call as an enter and a leave, on a track for each thread. */
#ifndef CAPTURE_SYSCALLS_SYSCALL_EVENTS_H
#define CAPTURE_SYSCALLS_SYSCALL_EVENTS_H

#include "capture/syscall_stacks.h"
#include "capture/syscalls/arguments.h"
#include "capture/syscalls/syscall_catalog.h"

/* Set the first three members, and the rest to zero. */
struct syscall_events {
    struct syscall_catalog *names;
    uint64_t origin; /* the tracer's clock when the events' read 0 */
    const struct syscall_arguments *arguments;
    struct syscall_stacks *stacks; /* or null */

    VECTOR(struct record) held; /* until their stacks have come */
    id_list stack;

    struct map threads;            /* that still make calls, by thread id */
    struct traced_thread *batched; /* whose events the batcher holds, or null */
    struct sink *sink;
    struct error *error;
    bool has_failed;
};

/* Passes on some of what the kernel has sent. Busy if there may be more, and otherwise idle. */
enum step syscall_events_step(struct syscall_events *events, struct sink *sink,
                              struct error *error);

void syscall_events_free(struct syscall_events *events);

#endif
