/* Two sets of runs side by side. Functions are matched by name, so that builds may differ. */
#ifndef ANALYSIS_TREE_DIFF_H
#define ANALYSIS_TREE_DIFF_H

#include "analysis/tree/profile.h"
#include "base/string_map.h"

enum diff_side_index {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDES,
};

/* One figure over one side's runs. A run that lacks it counts as 0. */
struct spread {
    double sum;
    double squares;
    double sampling_variance; /* summed over the runs */
    double in_this_run;
};

enum diff_measure {
    MEASURE_SELF,
    MEASURE_TOTAL,
    MEASURE_CALLS,
    MEASURES,
};

struct diff_row {
    char *name;
    struct spread spreads[MEASURES][SIDES];
    size_t nesting; /* while a run is being added */
};

struct diff_path {
    uint32_t row;
    uint32_t parent;    /* an earlier path, or NO_NODE */
    double self[SIDES]; /* summed over the runs */
    double total[SIDES];
};

/* What an interval can rest on. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_SAMPLES,
    EVIDENCE_RUNS,
};

struct diff_side {
    size_t runs;
    size_t incomplete_runs; /* or crashed */
    size_t sampled_runs;
    size_t counted_runs; /* which know their calls */
    size_t repeated_runs;
    double repetitions; /* summed over those */
    struct spread total;
    double samples;
    double weight;
};

/* All zero is an empty one. */
struct diff {
    char *source;
    enum unit unit;
    double repetitions; /* that the figures are for; 0 if no run has any */
    char *event; /* what every run's samples are weighed in; null if there is no such thing */
    struct diff_side sides[SIDES];
    VECTOR(struct diff_row) rows;
    VECTOR(struct diff_path) paths;
    struct string_map rows_by_name;
    struct map paths_by_key;
};

/*
 * Fails if the run's unit or source is not that of the others. Unless the user chose the unit,
 * samples are weighed once any two periods differ, in one run or between runs. A run that holds
 * the same work several times is scaled to as many as the first; `repetitions` is otherwise 0.
 */
bool diff_add(struct diff *diff, enum diff_side_index side, const struct profile *profile,
              double repetitions, struct error *error);
void diff_free(struct diff *diff);

enum evidence diff_evidence(const struct diff *diff);

/* Means over the runs. Without evidence, the bounds are NAN. */
struct change {
    double before;
    double after;
    double low; /* 95% bounds on after - before */
    double high;
};

struct change diff_change(const struct diff *diff, const struct spread spreads[SIDES]);
struct change diff_total_change(const struct diff *diff);

/* Whether the bounds leave out zero. */
static inline bool change_is_clear(struct change change)
{
    return change.low > 0 || change.high < 0;
}

/* The total's growth in percent, by its lower bound where there is one. */
double diff_least_growth(const struct diff *diff);

/* Whether the sides' samples stand for such different amounts that their counts do not compare. */
bool diff_rates_differ(const struct diff *diff);

#endif
