/*
 * Has one of a tracee's threads make system calls. The thread runs only a few instructions, in the
 * unused end of a page of code, and those take it back to where it was if the recorder has died.
 */
#ifndef CAPTURE_CALLS_PATCHING_REMOTE_CALL_H
#define CAPTURE_CALLS_PATCHING_REMOTE_CALL_H

#include "agent/layout.h"
#include "capture/calls/patching/memory_map.h"
#include "capture/calls/patching/tracee.h"

/* Set the first two members. The thread is chosen at the first call. */
struct remote_caller {
    struct tracee *tracee;
    const struct memory_map *map;

    struct stopped_thread *thread;
    uint64_t signal_mask;
    byte_buffer vectors;
    uint64_t code; /* its address */
    uint64_t name; /* the address of SONDE_AREA_NAME */
    byte_buffer covered;
};

/* Chooses the thread, unless that has been done. */
bool remote_caller_begin(struct remote_caller *caller, struct error *error);

/* Returns the result; or -1, with errno set. */
long remote_call_with(struct remote_caller *caller, long number, const uint64_t *arguments);

#define remote_call(caller, number, ...) \
    remote_call_with(caller, number, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__})

/* Puts the thread and the page back as they were. Its registers may be changed only afterwards. */
void remote_caller_end(struct remote_caller *caller);

/* Whether a seccomp filter, other than the recorder's own, applies to the thread. */
bool remote_has_own_filter(pid_t tid);

#endif
