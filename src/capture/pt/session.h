/* A recording in progress: the events, their rings, and the triggers. */
#ifndef CAPTURE_PT_SESSION_H
#define CAPTURE_PT_SESSION_H

#include "capture/pt/pmu.h"

struct capture *pt_session_open(const struct pt_pmu *pmu, const struct pt_settings *settings,
                                const struct capture_plan *plan, struct error *error);

/* The area of the first processor that it traces, or of a later one; for a stand-in PMU. */
struct pt_aux *pt_session_area(struct capture *capture, size_t index);

#endif
