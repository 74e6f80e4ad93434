/* The durations and errors of calls that have results, such as system calls. */
#ifndef ANALYSIS_STATS_LATENCY_H
#define ANALYSIS_STATS_LATENCY_H

#include "analysis/result.h"
#include "analysis/tree/tree.h"
#include "model/event.h"

#define LATENCY_OCTAVES 65
#define HIGHEST_ERROR 4095

/* All zero is an empty one. Durations are of the timed calls, and as measured. */
struct latency {
    uint64_t outcomes[OUTCOMES];
    uint64_t failures;
    struct map errors; /* from an errno to its count */

    uint64_t sum;
    unsigned __int128 squares;
    uint64_t min;
    uint64_t max;
    struct map buckets;
    double overhead; /* the part of `sum` that is the probes', if it is to be subtracted */
};

static inline uint64_t latency_timed(const struct latency *latency)
{
    return latency->outcomes[OUTCOME_RETURNED];
}

/* These are less the probes' cost, and need a timed call; the deviation needs two. */
double latency_mean(const struct latency *latency);
double latency_deviation(const struct latency *latency);
double latency_correct(const struct latency *latency, double measured);

static inline uint64_t latency_round(double duration)
{
    return duration + 0.5 < (double)UINT64_MAX ? (uint64_t)(duration + 0.5) : UINT64_MAX;
}

/* The least duration that this many in a hundred calls did not exceed, to within its bucket. */
double latency_percentile(const struct latency *latency, unsigned percent);

/* The standard error of the mean, as a fraction of the mean. Not finite if that is zero. */
double latency_relative_error(const struct latency *latency);

/* Adds the calls from 2^(i-1) up to 2^i to counts[i], and those that took no time to counts[0]. */
void latency_count_octaves(const struct latency *latency, uint64_t counts[LATENCY_OCTAVES]);

/* A row for each octave that has calls. With a heading, also bars, and the empty rows between. */
struct result latency_query_histogram(const struct latency *latency, enum unit unit,
                                      const char *heading);

struct error_count {
    uint64_t error;
    uint64_t count;
};

typedef VECTOR(struct error_count) error_count_list;

/* The commonest first. The caller frees the list. */
error_count_list latency_errors(const struct latency *latency);

/* "ENOENT", also for the kernel's own such as "ERESTARTSYS"; failing that, "errno N". */
const char *latency_error_name(uint64_t error, struct spare_name *spare);

void latency_add_call(struct latency *latency, const struct detail *result, uint64_t duration);
void latency_add_summary(struct latency *latency, const struct detail *summary);
void latency_merge(struct latency *into, const struct latency *latency);
void latency_free(struct latency *latency);

#endif
