/*
 * Decides when a diff has enough pairs of runs. Every look at the interval is another chance to be
 * wrong, so it looks only now and then, and all its looks together share RISK_OF_RUNS.
 */
#ifndef ANALYSIS_TREE_STOPPING_H
#define ANALYSIS_TREE_STOPPING_H

#include "analysis/tree/gate.h"

enum stop_reason {
    STOP_NOT_YET,
    STOP_AT_VERDICT, /* also if more runs cannot help, as with a misspelt function */
    STOP_AT_PRECISION,
    STOP_AT_DURATION,
    STOP_AT_PAIRS,
    STOP_AT_INTERRUPT,
};

/* Set the first two members, and the rest to zero. */
struct stopping {
    const struct gate *gate;
    double precision; /* a margin that is small enough, in percent; NAN to stop at a verdict */

    size_t looks;
    size_t last_look; /* in pairs */
};

/* Call it after each pair. If it says to stop, it has set the diff's risk for the intervals. */
enum stop_reason stopping_check(struct stopping *stopping, struct diff *diff);

/* If the runs end for any other reason: gives the diff all the risk that is left. */
void stopping_give_up(const struct stopping *stopping, struct diff *diff);

#endif
