/* Runs two sides in pairs of rounds, with the tracer and without, until the answer is precise. */
#ifndef BENCH_COMPARISON_H
#define BENCH_COMPARISON_H

#include "analysis/stats/difference.h"
#include "bench/round.h"

#include <signal.h>

/* That any interval of a run misses the truth. */
#define COMPARISON_RISK 0.01

/* One system call, as the tracer times it; or the workload, as the worker does with no tracer. */
struct measure {
    char *name;
    bool is_traced;
    uint64_t calls[SIDES]; /* in all rounds; runs, for a command with no tracer */
    uint64_t errors[SIDES];
    pair_list pairs; /* of each round's mean, in nanoseconds */
    struct difference difference;
    pair_list failures; /* how many calls failed in each round */

    uint64_t round_sum[SIDES];
    uint64_t round_timed[SIDES];
    uint64_t round_errors[SIDES];
};

enum ending {
    ENDED_PRECISE,
    ENDED_OUT_OF_TIME,
    ENDED_INTERRUPTED,
};

struct comparison_plan {
    struct side sides[SIDES];
    struct bpf_tracer *tracer; /* or null */
    enum micro_kind micro;
    bool may_fail;

    double precision; /* a margin that is small enough, as a fraction of the base */
    uint64_t duration;
    double risk; /* this comparison's part of COMPARISON_RISK */

    const volatile sig_atomic_t *is_interrupted;
    void (*show_progress)(double fraction);
};

struct comparison {
    /* Its place in a sweep; each is 0 if it does not apply. */
    uint64_t depth;
    uint64_t layers;
    uint64_t rules;

    VECTOR(struct measure) measures; /* the calls that take the most time first; untraced last */
    enum ending ending;
    uint64_t elapsed;
    uint64_t lost; /* calls that the tracer missed */
};

/* It takes FEWEST_PAIRS of each kind, however long that is. Free it either way. */
bool comparison_run(struct comparison *comparison, const struct comparison_plan *plan,
                    struct error *error);
void comparison_free(struct comparison *comparison);

#endif
