/*
 * Gathers the lengths of each function's timed calls, for their percentiles. It measures a call as
 * the call tree does, and must hear each one: totals will not do.
 */
#ifndef ANALYSIS_STATS_DURATIONS_H
#define ANALYSIS_STATS_DURATIONS_H

#include "analysis/stats/latencies.h"

/* All zero is one that does not listen. */
struct durations {
    struct sink sink;
    const struct track_type *type; /* it ignores tracks of any other */
    struct latencies lengths;      /* less the probes' cost, unless they are raw */
    bool lacks_calls;              /* some came as totals alone */
    VECTOR(struct timed_track) tracks;
};

void durations_start(struct durations *durations, const struct stream *stream, bool is_raw);

/* After the last batch. Warnings go into the catalog. */
void durations_finish(struct durations *durations, enum grouping grouping);

void durations_free(struct durations *durations);

#endif
