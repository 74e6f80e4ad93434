/* Counts the samples that functions got from a histogram's bins which also cover other functions.
 */
#ifndef ANALYSIS_STATS_SHARED_BINS_H
#define ANALYSIS_STATS_SHARED_BINS_H

#include "analysis/tree/tree.h"

struct shared_bins {
    struct sink sink;
    const struct catalog *catalog;
    VECTOR(id_list) stacks; /* by track */
    struct map samples;     /* by thread << 32 | function */
};

void shared_bins_start(struct shared_bins *bins, const struct catalog *catalog);

/* A histogram knows no processes, so a process's group is the whole. */
uint64_t shared_bins_count(const struct shared_bins *bins, enum grouping grouping, uint32_t thread,
                           uint32_t function);

void shared_bins_free(struct shared_bins *bins);

#endif
