/* Everywhere that a tracee's threads will go on: at their pcs, and as their signal handlers return.
 */
#ifndef CAPTURE_CALLS_PATCHING_RESUME_POINTS_H
#define CAPTURE_CALLS_PATCHING_RESUME_POINTS_H

#include "capture/calls/patching/tracee.h"
#include "instrument/patch/trampolines.h"

struct resume_point {
    uint64_t pc;
    struct stopped_thread *thread;
    uint64_t place; /* where a signal frame holds it; 0 for the thread's own pc */
};

typedef VECTOR(struct resume_point) resume_point_list;

/* A frame whose handler has returned may still lie on a stack. Changing that does no harm. */
resume_point_list resume_points_find(const struct tracee *tracee);

/* Whether it is in a frame whose handler has most likely returned: no more signals are blocked. */
bool resume_point_seems_stale(const struct resume_point *point, const struct tracee *tracee);

/* Sends those that are at the start of a detour to its end. */
bool resume_points_divert(resume_point_list *points, const struct tracee *tracee,
                          const detour_list *detours, struct error *error);

#endif
