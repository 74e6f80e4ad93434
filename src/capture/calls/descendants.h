/*
 * Follows what the command's processes load, and what their threads are called. The kernel reports
 * both where perf_event is allowed. Otherwise /proc is polled, which misses what is short-lived.
 */
#ifndef CAPTURE_CALLS_DESCENDANTS_H
#define CAPTURE_CALLS_DESCENDANTS_H

#include "capture/calls/unrecorded_modules.h"
#include "capture/perf_event/rings.h"

/* All zero follows nothing. */
struct descendants {
    struct catalog *catalog;
    struct unrecorded_modules unrecorded;
    uint64_t next_look;

    struct perf_event_attr attributes;
    perf_event event; /* empty if it polls */
    struct perf_rings rings;
    struct perf_order order;
    struct map names; /* by thread id: one that the program gave it */
};

/* For a command that is held before its exec. Returns whether the kernel reports on it. */
bool descendants_follow(struct descendants *descendants, struct catalog *catalog, pid_t command);

/* Takes in the news. Unless it is urgent, only if it has not done so lately. */
void descendants_update(struct descendants *descendants, bool is_urgent);

/* What the program has named a thread, or null. */
const char *descendants_thread_name(const struct descendants *descendants, uint64_t tid);

void descendants_free(struct descendants *descendants);

#endif
