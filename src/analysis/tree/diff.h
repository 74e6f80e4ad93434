/* Two sets of runs side by side. Functions are matched by name, so that builds may differ. */
#ifndef ANALYSIS_TREE_DIFF_H
#define ANALYSIS_TREE_DIFF_H

#include "analysis/stats/difference.h"
#include "analysis/tree/profile.h"
#include "base/string_map.h"
#include "model/message.h"

enum diff_measure {
    MEASURE_SELF,
    MEASURE_TOTAL,
    MEASURE_CALLS,
    MEASURE_TRUNCATED, /* the part of the total that is in stacks which lack frames */
    MEASURES,
};

struct diff_row {
    char *name;
    struct spread spreads[MEASURES][SIDES];

    /* Each is true of some run. */
    bool is_counted;
    bool is_timed;
    bool lacks_calls;

    size_t nesting; /* while a run is being added */
};

struct diff_path {
    uint32_t row;
    uint32_t parent;    /* an earlier path, or NO_NODE */
    double self[SIDES]; /* summed over the runs */
    double total[SIDES];
};

struct diff_side {
    size_t runs;
    size_t incomplete_runs; /* or crashed */
    size_t sampled_runs;
    size_t counted_runs;   /* which know their calls */
    size_t flat_runs;      /* which have no stacks, so that a function's total is its self */
    size_t estimated_runs; /* whose totals are worked out from a call graph */
    size_t adaptive_runs;
    size_t repeated_runs;
    double repetitions; /* summed over those */
    struct spread total;
    struct spread truncated; /* the part of that which is in stacks that lack frames */
    double samples;
    double weight;
    struct string_map warned; /* by a warning's code: the first run to have it, from 1 */
};

/* All zero is an empty one. */
struct diff {
    /* Set these before the first run is added. */
    bool is_paired;  /* the sides' runs belong together in the order in which they are added */
    bool keeps_runs; /* each row's figures in each run, as paired runs and totals always do */

    double risk; /* of a gate, where looking repeatedly has lowered it; 0 for RISK_OF_RUNS */
    char *source;
    char *time_name;
    enum track_kind kind;
    unsigned shown_kinds; /* of any run, as in a struct track_choice */
    unsigned all_kinds;
    enum unit unit;
    enum unit timed_unit; /* of an adaptive run's calls */
    double repetitions;   /* that the figures are for; 0 if no run has any */
    char *event; /* what every run's samples are weighed in; null if there is no such thing */
    struct diff_side sides[SIDES];
    VECTOR(struct diff_row) rows;
    VECTOR(struct diff_path) paths;
    message_list warnings;

    struct string_map rows_by_name;
    struct map paths_by_key;
    struct string_map phases; /* 1 for those of the first run that had any */
    size_t phase_count;
};

/*
 * Fails if the run's unit or source is not that of the others. Unless the user chose the unit,
 * samples are weighed once any two periods differ, in one run or between runs, and always in
 * paired runs.
 *
 * `repeated` is null unless the run holds the same work several times, in the phases that match
 * those patterns, or in all if there are none. It is scaled to as many repetitions as the first.
 */
bool diff_add(struct diff *diff, enum side_index side, const struct profile *profile,
              const text_list *repeated, const char *path, struct error *error);

/* Whether a run has no gap, and did not crash. */
bool diff_run_is_complete(const struct catalog *catalog);

/* Takes over the message. Both sides may be one file, so a warning may come twice. */
void diff_warn(struct diff *diff, struct message warning, const char *remedy);

bool diff_has_warning(const struct diff *diff, const char *code);

/* Warns if a run's command did not succeed. */
void diff_warn_of_exit(struct diff *diff, const struct catalog *catalog, const char *path);

void diff_free(struct diff *diff);

#endif
