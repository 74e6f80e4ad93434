/* A profile of each phase, folded in the same pass as the whole. */
#ifndef ANALYSIS_TIMELINE_PHASE_PROFILES_H
#define ANALYSIS_TIMELINE_PHASE_PROFILES_H

#include "analysis/tree/report.h"

struct phase_profiles;

/* Takes over a stream in which batches that name a phase are copies of that phase's events. */
struct phase_profiles *phase_profiles_open(struct stream *inner, struct image_cache *images,
                                           bool is_raw);

/* It has only the other batches. Closing it frees the profiles. */
struct stream *phase_profiles_stream(struct phase_profiles *profiles);

/* After the last batch, and once for a phase: adds its group. The name must outlive the report. */
void phase_profiles_report(struct phase_profiles *profiles, const char *name,
                           struct report *report);

#endif
