/* How often each exception's handler ran, and for how long by the chip's own clock. */
#ifndef ANALYSIS_STATS_INTERRUPTS_H
#define ANALYSIS_STATS_INTERRUPTS_H

#include "analysis/result.h"
#include "analysis/timeline/spans.h"

struct interrupts {
    struct sink sink;
    struct spans spans;
    VECTOR(struct handler) handlers;
    struct map indexes; /* from a number and a function to 1 + a handler */
    bool has_times;
    enum unit unit;
};

void interrupts_start(struct interrupts *interrupts, const struct catalog *catalog);

/* After the last batch. */
void interrupts_finish(struct interrupts *interrupts);

/* A row for each handler, most time first. */
struct result interrupts_query(const struct interrupts *interrupts);

void interrupts_free(struct interrupts *interrupts);

#endif
