/* How much two sides differ, judged from pairs of rounds or from separate runs. */
#ifndef ANALYSIS_STATS_DIFFERENCE_H
#define ANALYSIS_STATS_DIFFERENCE_H

#include "base/vector.h"

#define FEWEST_PAIRS 5

/* That what `sonde diff` says of a comparison is wrong by chance. */
#define RISK_OF_RUNS 0.05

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

/* How many degrees of freedom that interval has, with FEWEST_PAIRS or more. */
size_t difference_freedom(size_t pairs);

/* One figure in one run. */
struct observation {
    double value;
    double sampling_variance; /* 0 unless it is from samples */
};

/* One figure over one side's runs. A run that lacks it counts as 0. */
struct spread {
    double sum;
    double squares;
    double sampling_variance;        /* summed over the runs */
    VECTOR(struct observation) runs; /* if they are kept; zeros at the end may be missing */
    struct observation in_this_run;
};

/* Adds `in_this_run` as the run with this index, and clears it. */
void spread_end_run(struct spread *spread, size_t run, bool keeps_runs);

/* These two need the runs to have been kept. */
struct observation spread_run(const struct spread *spread, size_t run);
bool spread_is_constant(const struct spread *spread, size_t runs);

void spread_scale(struct spread *spread, double scale);
void spread_free(struct spread *spread);

/* What an interval can rest on. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_SAMPLES,
    EVIDENCE_RUNS,
};

/* Means over runs that are not paired, with a margin if there is evidence. */
struct difference difference_of_runs(const struct spread spreads[SIDES], const size_t runs[SIDES],
                                     enum evidence evidence, double risk);

/* difference_of_pairs() for kept runs, but never narrower than a few samples in each run allow. */
struct difference difference_of_paired_runs(const struct spread spreads[SIDES], size_t count,
                                            double risk);

#endif
