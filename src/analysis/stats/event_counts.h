/* A sink that counts events, and notes when each track was first and last seen. */
#ifndef ANALYSIS_STATS_EVENT_COUNTS_H
#define ANALYSIS_STATS_EVENT_COUNTS_H

#include "model/stream.h"

struct presence {
    uint64_t events;
    uint64_t first;
    uint64_t last;
};

struct event_counts {
    struct sink sink;
    struct presence all;
    VECTOR(struct presence) tracks;
    uint64_t kinds[EVENT_KINDS];
};

void event_counts_start(struct event_counts *counts);
void event_counts_free(struct event_counts *counts);

#endif
