/* Gathers a latency for each function that has results, in each thread. */
#ifndef ANALYSIS_STATS_LATENCIES_H
#define ANALYSIS_STATS_LATENCIES_H

#include "analysis/stats/latency.h"

struct latency_entry {
    uint32_t thread; /* the first of its group */
    uint32_t function;
    struct latency latency;
};

struct latency_table {
    VECTOR(struct latency_entry) entries;
    struct map indexes;
};

/* All zero is an empty one. */
struct latencies {
    struct sink sink;
    const struct catalog *catalog;
    bool is_raw;

    bool lacks_details;              /* some calls came as totals alone */
    VECTOR(struct open_leaf) leaves; /* by thread */
    struct latency_table threads;
    struct latency_table processes;
    struct latency_table whole;
    struct map first_threads; /* from a pid to 1 + a thread */
};

void latencies_start(struct latencies *latencies, const struct catalog *catalog, bool is_raw);

/* For adding calls by other means than the sink. Valid until the next is reached. */
struct latency *latencies_reach(struct latencies *latencies, uint32_t thread, uint32_t function);

/* Adds up the threads, as they are so far. */
void latencies_add_up(struct latencies *latencies, enum grouping grouping);

/* In the thread, its process or everything; null if the function has no results there. */
const struct latency *latencies_find(const struct latencies *latencies, enum grouping grouping,
                                     uint32_t thread, uint32_t function);

/* Whether the results came as totals of whole processes, which know no threads. */
bool latencies_lack_threads(const struct catalog *catalog, const struct track_type *type);

void latencies_free(struct latencies *latencies);

#endif
