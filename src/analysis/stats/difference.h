/* How much two sides differ, judged from pairs of rounds or from separate runs. */
#ifndef ANALYSIS_STATS_DIFFERENCE_H
#define ANALYSIS_STATS_DIFFERENCE_H

#include "base/vector.h"

#define FEWEST_PAIRS 5

/* Before a change, and after it. */
enum side_index {
    SIDE_BASE,
    SIDE_TEST,
    SIDES,
};

struct pair {
    double base;
    double test;
};

typedef VECTOR(struct pair) pair_list;

/* What is not known is NAN. */
struct difference {
    double base;
    double test;
    double added;  /* by the test side */
    double margin; /* half of its interval */

    /* From pairs: the interval of added / base. It has 0 in it just when that of `added` has. */
    double low;
    double high;
};

/* 1 or -1 if the interval of `added` leaves out 0. Otherwise, or if there is none, 0. */
static inline int difference_sign(struct difference difference)
{
    return (difference.added > difference.margin) - (difference.added < -difference.margin);
}

/*
 * Means with a fifth trimmed from each end, since a round that the machine disturbed can take many
 * times as long. The intervals are Tukey and McLaughlin's, and Fieller's for the ratio. They miss
 * the truth with a probability of `risk`, and need FEWEST_PAIRS.
 */
struct difference difference_of_pairs(const pair_list *pairs, double risk);

/* One figure over one side's runs. A run that lacks it counts as 0. */
struct spread {
    double sum;
    double squares;
    double sampling_variance; /* summed over the runs */
    double in_this_run;
};

/* What an interval can rest on. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_SAMPLES,
    EVIDENCE_RUNS,
};

/* Means over runs that are not paired, with a margin of 95% confidence if there is evidence. */
struct difference difference_of_runs(const struct spread spreads[SIDES], const size_t runs[SIDES],
                                     enum evidence evidence);

#endif
