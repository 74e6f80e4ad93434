/* What a recording holds, a row each. */
#ifndef ANALYSIS_STATS_INVENTORY_H
#define ANALYSIS_STATS_INVENTORY_H

#include "analysis/result.h"
#include "analysis/stats/event_counts.h"

/* No more than `limit` of them. A probe's cost is that of the thread's track of this type. */
struct result inventory_threads(const struct catalog *catalog, const struct event_counts *counts,
                                const struct track_type *type, size_t limit);

struct result inventory_tracks(const struct catalog *catalog, const struct event_counts *counts);
struct result inventory_modules(const struct catalog *catalog);

#endif
