/* The runs of each named phase, summed up. */
#ifndef ANALYSIS_TIMELINE_PHASES_H
#define ANALYSIS_TIMELINE_PHASES_H

#include "analysis/result.h"

/* Nothing is subtracted. `start` and `end` are on the recording's clock. */
struct phase_summary {
    const char *name; /* the catalog's */
    uint64_t count;
    uint64_t start; /* of the first run */
    uint64_t end;   /* of the last */

    enum unit unit; /* of the rest: cycles if every run was counted in them */
    uint64_t total;
    uint64_t min;
    uint64_t median;
    uint64_t max;

    uint64_t stack; /* the deepest of any run, in bytes */
    enum phase_stack stack_is;
};

typedef VECTOR(struct phase_summary) phase_summary_list;

/* In order of their first start. The caller frees the list. */
phase_summary_list phases_summarise(const struct catalog *catalog, enum unit clock);

/* The same, a row each. */
struct result phases_query(const struct catalog *catalog, enum unit clock);

#endif
