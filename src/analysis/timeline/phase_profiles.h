/* A profile of each phase, folded in the same pass as the whole. */
#ifndef ANALYSIS_TIMELINE_PHASE_PROFILES_H
#define ANALYSIS_TIMELINE_PHASE_PROFILES_H

#include "analysis/tree/report.h"

struct phase_profiles;

/*
 * In the stream, batches that name a phase are copies of that phase's events. It is replaced by one
 * that has only the others, and frees the profiles when it is closed.
 */
struct phase_profiles *phase_profiles_open(struct stream **stream, struct image_cache *images,
                                           bool is_raw, bool wants_durations);

/* After the last batch, and once for a phase: adds its group. The name must outlive the report. */
void phase_profiles_report(struct phase_profiles *profiles, const char *name,
                           struct report *report);

#endif
