/*
 * What a report knows beyond the call tree. Each part listens only if the tracks can support it,
 * and otherwise stays empty. All zero has none that listens.
 */
#ifndef ANALYSIS_TREE_SUPPLEMENTS_H
#define ANALYSIS_TREE_SUPPLEMENTS_H

#include "analysis/annotate/skid.h"
#include "analysis/stats/durations.h"
#include "analysis/stats/interrupts.h"
#include "analysis/stats/latencies.h"
#include "analysis/stats/shared_bins.h"
#include "analysis/tree/profile.h"
#include "model/tee.h"

struct supplements {
    struct catalog *catalog;
    struct latencies latencies;
    struct durations durations; /* only if durations_start() is called as well, as it is slow */
    struct interrupts interrupts;
    struct skid skid;
    struct shared_bins shared_bins;
};

/* They must not move afterwards. */
void supplements_start(struct supplements *supplements, const struct stream *stream,
                       struct image_cache *images, bool is_raw);

/* Adds the sinks of those that listen. */
void supplements_join(struct supplements *supplements, struct tee *tee);

/* After the last batch. Warnings go into the catalog. */
void supplements_finish(struct supplements *supplements, const struct profile *profile);

void supplements_free(struct supplements *supplements);

#endif
