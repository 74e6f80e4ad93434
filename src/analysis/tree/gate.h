/* Whether the total of a diff, or some of its functions, grew by more than a limit. */
#ifndef ANALYSIS_TREE_GATE_H
#define ANALYSIS_TREE_GATE_H

#include "analysis/tree/changes.h"

enum gate_measure {
    GATE_ON_TOTAL,
    GATE_ON_SELF,
    GATE_ON_RELATIVE, /* a function's total, divided by the rest of the same run */
    GATE_ON_CALLS,
    GATE_ON_INSTRUCTIONS, /* the total, where the runs were read in that unit */
};

#define GATE_MEASURE_CHOICES "total|self|relative|calls|instructions"

struct gate {
    text_list functions; /* patterns; with none it judges the total. The diff must keep its runs */
    int measure;         /* an enum gate_measure */
    double limit;        /* in percent; NAN to measure without judging */
    bool needs_evidence; /* a figure with no interval cannot fail, either */
};

/* The worst of its rows is a gate's verdict. */
enum gate_verdict {
    GATE_PASS,
    GATE_INCONCLUSIVE,
    GATE_FAIL,
};

struct gate_row {
    const char *name; /* belongs to the diff; null for the total */
    struct difference change;
    bool is_exact;

    /* In percent. The bounds are NAN if there are none, and infinite if the base may be nothing. */
    double growth;
    struct interval bounds;

    enum gate_verdict verdict;
    uint64_t runs_needed; /* of each side, in all, if it is inconclusive and more runs can help */
    bool is_blurred;      /* it is inconclusive only because of truncated stacks */
};

struct gate_outcome {
    VECTOR(struct gate_row) rows; /* the worst first */
    enum gate_verdict verdict;
    uint64_t runs_needed;
    bool is_final;  /* more runs are not expected to change the verdict */
    char *obstacle; /* why it fails whatever the figures are; or null */
};

/* The rows share the diff's risk. Each side needs a run. */
struct gate_outcome gate_judge(const struct gate *gate, const struct diff *diff);
void gate_outcome_free(struct gate_outcome *outcome);

/* After the last run: warns if the totals that the gate judges may lack the time of callees. */
void gate_check_totals(const struct gate *gate, struct diff *diff);

/* Half the width of the widest interval, in percent. Infinite if one is missing. */
double gate_margin(const struct gate_outcome *outcome);

const char *gate_verdict_name(enum gate_verdict verdict);
const char *gate_measure_name(enum gate_measure measure);

#endif
