/*
 * Follows what the command's processes load, what their threads are called, and when they are
 * preempted. The kernel reports these where perf_event is allowed. Otherwise /proc is polled, which
 * misses what is short-lived, and tells only how long each thread has waited for a processor.
 */
#ifndef CAPTURE_CALLS_DESCENDANTS_H
#define CAPTURE_CALLS_DESCENDANTS_H

#include "capture/calls/host_clock.h"
#include "capture/calls/preemptions.h"
#include "capture/calls/unrecorded_modules.h"
#include "capture/perf_event/rings.h"

/* All zero follows nothing. */
struct descendants {
    bool is_patched; /* so probes that do not connect are as expected; the caller sets it */
    const struct capture_target *target; /* or null, for a command */
    struct catalog *catalog;
    struct unrecorded_modules unrecorded;
    struct preemptions preemptions;
    const struct host_clock *clock;
    uint64_t next_look;
    struct map delays; /* if it polls: by thread id, the time that it has waited for a processor */

    struct perf_event_attr attributes;
    perf_event event; /* empty if it polls */
    struct perf_rings rings;
    struct perf_order order;
    struct map names;     /* by thread id: one that the program gave it */
    struct map unpatched; /* by process id: the name of a program that has yet to ask for patches */
};

/* For a command that is held before its exec. Returns whether the kernel reports on it. */
bool descendants_follow(struct descendants *descendants, struct catalog *catalog,
                        const struct host_clock *clock, pid_t command);

void descendants_follow_target(struct descendants *descendants, struct catalog *catalog,
                               const struct host_clock *clock, const struct capture_target *target);

/* Takes in the news. Unless it is urgent, only if it has not done so lately. */
void descendants_update(struct descendants *descendants, bool is_urgent);

void descendants_note_patched(struct descendants *descendants, pid_t pid);

/* What the program has named a thread, or null. */
const char *descendants_thread_name(const struct descendants *descendants, uint64_t tid);

/* Tells the catalog how much preemption is marked so far, or why it is left in the calls' times. */
void descendants_account(const struct descendants *descendants, struct catalog *catalog);

/* At the end: warns if there is evidence that much was left in, and of unpatched programs. */
void descendants_warn(const struct descendants *descendants, struct catalog *catalog);

/* Forgets the threads and processes that have ended. Call it just after a flush. */
void descendants_forget_ended(struct descendants *descendants);

void descendants_free(struct descendants *descendants);

#endif
