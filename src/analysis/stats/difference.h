/* How much two sides differ, judged from pairs of rounds. */
#ifndef ANALYSIS_STATS_DIFFERENCE_H
#define ANALYSIS_STATS_DIFFERENCE_H

#include "base/vector.h"

#define FEWEST_PAIRS 5

struct pair {
    double base;
    double test;
};

typedef VECTOR(struct pair) pair_list;

/* What is not known is NAN. */
struct difference {
    double base;
    double added;  /* by the test side */
    double margin; /* half of its interval */

    /* The interval of added / base. It has 0 in it just when that of `added` has. */
    double low;
    double high;
};

/*
 * Means with a fifth trimmed from each end, since a round that the machine disturbed can take many
 * times as long. The intervals are Tukey and McLaughlin's, and Fieller's for the ratio. They miss
 * the truth with a probability of `risk`, and need FEWEST_PAIRS.
 */
struct difference difference_of(const pair_list *pairs, double risk);

#endif
