/* What `sonde bench` found, for people and for programs. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include "bench/comparison.h"
#include "model/diagnostics.h"
#include "views/render/output.h"

#define VERDICT_FORMAT_CHOICES "table|json|csv"

struct bench_results {
    char *workload;
    bool is_micro;
    char *test;       /* what the test side does differently */
    int landlock_abi; /* or 0 */
    int cpu;          /* or -1, if it was not pinned */
    double precision;
    double bpf_tracer_cost; /* 0 if there was none */

    VECTOR(struct comparison) comparisons;
    struct diagnostics diagnostics;
};

/* In percent of the base. What is not known is NAN. */
struct overhead {
    double estimate;
    double low;
    double high;
};

struct overhead bench_results_overhead(const struct measure *measure);

/* `format` indexes VERDICT_FORMAT_CHOICES. */
void bench_results_print(const struct bench_results *results, int format,
                         const struct output *output);

void bench_results_free(struct bench_results *results);

#endif
