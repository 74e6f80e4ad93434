/*
 * Traces, by the kernel's breakpoints, the functions that were named exactly and cannot be patched.
 * Their calls go on tracks of their own, since they do not pass through the agent.
 */
#ifndef CAPTURE_CALLS_PATCHING_UPROBES_H
#define CAPTURE_CALLS_PATCHING_UPROBES_H

#include "capture/calls/host_clock.h"
#include "capture/calls/patching/binaries.h"
#include "model/stream.h"

struct uprobes;

/* Returns null, saying what this build, machine or user lacks. */
struct uprobes *uprobes_open(struct processes *processes, const struct host_clock *clock,
                             struct error *error);
void uprobes_close(struct uprobes *uprobes);

/* In one process, and not in the children that it forks. The function has `exit_count`. */
bool uprobes_add(struct uprobes *uprobes, pid_t pid, const struct placed_plan *placed,
                 const struct planned_function *function, struct error *error);

void uprobes_pause(struct uprobes *uprobes, bool paused);

/* At the last delivery, the uprobes are taken out and the tracks end. */
bool uprobes_deliver(struct uprobes *uprobes, struct sink *sink, bool is_last, struct error *error);

#endif
