/* A recording in progress: the events, their rings, and the triggers. */
#ifndef SOURCES_PT_CAPTURE_SESSION_H
#define SOURCES_PT_CAPTURE_SESSION_H

#include "sources/pt/capture/pmu.h"

struct capture *pt_session_open(const struct pt_pmu *pmu, const struct pt_settings *settings,
                                const struct capture_plan *plan, struct error *error);

#endif
