/* The whole of `sonde bench`: a comparison for each depth, number of layers and number of rules. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "base/units.h"
#include "bench/results.h"

#define SWEEP_TIME_EACH (8 * SECOND)
#define ANY_CPU UINT64_MAX

typedef VECTOR(uint64_t) count_list;

struct sweep {
    /* The workload is one of these. */
    int micro; /* an enum micro_kind */
    char *const *command;

    /* The test side has one of these. */
    text_list grants;
    char *const *wrapper;
    char *const *versus;

    /* None is empty: each has a 0 if it does not apply, and `rules` also to add no fillers. */
    count_list depths;
    count_list layers;
    count_list rules;

    struct tracer_settings tracing;
    uint64_t cpu; /* or ANY_CPU */
    bool is_unpinned;
    bool may_fail;
    double precision;
    uint64_t duration; /* of all together; 0 for SWEEP_TIME_EACH */

    const volatile sig_atomic_t *is_interrupted;
    void (*show_progress)(double fraction); /* of one comparison */
};

/* Pins the calling process. The results start all zero; free them either way. */
bool sweep_run(const struct sweep *sweep, struct bench_results *results, struct error *error);

#endif
