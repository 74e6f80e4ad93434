#include "analysis/stats/latency.h"

#include "model/buckets.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Linux's include/linux/errno.h: these reach tracers, and never programs. */
#define FIRST_KERNEL_ERROR 512

/* Before the calls are counted. */
static void add_extremes(struct latency *latency, uint64_t min, uint64_t max)
{
    latency->min = latency_timed(latency) ? MIN(latency->min, min) : min;
    latency->max = MAX(latency->max, max);
}

static void add_outcomes(struct latency *latency, uint64_t outcome, uint64_t error, uint64_t count)
{
    if (outcome < OUTCOMES)
        latency->outcomes[outcome] += count;
    if (error) {
        latency->failures += count;
        map_add(&latency->errors, MIN(error, HIGHEST_ERROR), count);
    }
}

void latency_add_call(struct latency *latency, const struct detail *result, uint64_t duration)
{
    uint64_t outcome = detail_value(result, RESULT_OUTCOME);

    if (outcome == OUTCOME_RETURNED) {
        add_extremes(latency, duration, duration);
        latency->sum += duration;
        latency->squares += (unsigned __int128)duration * duration;
        map_add(&latency->buckets, bucket_of(duration), 1);
    }
    add_outcomes(latency, outcome, detail_value(result, RESULT_ERROR), 1);
}

void latency_add_summary(struct latency *latency, const struct detail *summary)
{
    uint64_t outcome = detail_value(summary, LATENCY_OUTCOME);
    uint64_t bucket = detail_value(summary, LATENCY_FIRST_BUCKET);

    if (outcome == OUTCOME_RETURNED) {
        add_extremes(latency, detail_value(summary, LATENCY_MIN),
                     detail_value(summary, LATENCY_MAX));
        latency->sum += detail_value(summary, SUMMARY_SELF);
        latency->squares += (unsigned __int128)detail_value(summary, LATENCY_SQUARES_HIGH) << 64 |
                            detail_value(summary, LATENCY_SQUARES_LOW);
        for (size_t i = LATENCY_COUNTS; i < summary->value_count && bucket < BUCKETS; i++)
            map_add(&latency->buckets, bucket++, summary->values[i]);
    }
    add_outcomes(latency, outcome, detail_value(summary, LATENCY_ERROR),
                 detail_value(summary, SUMMARY_CALLS));
}

void latency_merge(struct latency *into, const struct latency *latency)
{
    if (latency_timed(latency))
        add_extremes(into, latency->min, latency->max);
    for (size_t i = 0; i < OUTCOMES; i++)
        into->outcomes[i] += latency->outcomes[i];

    into->failures += latency->failures;
    into->sum += latency->sum;
    into->squares += latency->squares;
    into->overhead += latency->overhead;
    map_each(error, &latency->errors)
        map_add(&into->errors, error->key, error->value);
    map_each(bucket, &latency->buckets)
        map_add(&into->buckets, bucket->key, bucket->value);
}

void latency_free(struct latency *latency)
{
    map_free(&latency->errors);
    map_free(&latency->buckets);
}

double latency_correct(const struct latency *latency, double measured)
{
    return fmax(measured - latency->overhead / (double)latency_timed(latency), 0);
}

double latency_mean(const struct latency *latency)
{
    return latency_correct(latency, (double)latency->sum / (double)latency_timed(latency));
}

/* The squares are moved to the mean's whole part in integers, so that no digit cancels. */
double latency_deviation(const struct latency *latency)
{
    uint64_t count = latency_timed(latency);
    if (count < 2)
        return NAN;

    unsigned __int128 whole = latency->sum / count;
    double rest = (double)(latency->sum % count);
    double squares = (double)(latency->squares - 2 * whole * latency->sum + whole * whole * count);
    return sqrt(fmax(squares - rest * rest / (double)count, 0) / (double)(count - 1));
}

double latency_relative_error(const struct latency *latency)
{
    double mean = latency_mean(latency);

    return mean > 0 ? latency_deviation(latency) / sqrt((double)latency_timed(latency)) / mean
                    : NAN;
}

static double middle_of(const struct latency *latency, uint32_t bucket)
{
    double lowest = (double)MAX(bucket_lowest(bucket), latency->min);
    double highest = (double)MIN(bucket_highest(bucket), latency->max);

    return latency_correct(latency, (lowest + highest) / 2);
}

double latency_percentile(const struct latency *latency, unsigned percent)
{
    uint64_t rank = (uint64_t)(((unsigned __int128)latency_timed(latency) * percent + 99) / 100);
    uint32_t bucket = bucket_of(latency->min);
    uint32_t last = bucket_of(latency->max);

    for (uint64_t seen = 0; bucket < last; bucket++) {
        seen += map_get(&latency->buckets, bucket);
        if (seen >= rank)
            break;
    }
    return middle_of(latency, bucket);
}

void latency_count_octaves(const struct latency *latency, uint64_t counts[LATENCY_OCTAVES])
{
    map_each(bucket, &latency->buckets) {
        double middle = middle_of(latency, (uint32_t)bucket->key);
        counts[middle < 1 ? 0 : MIN(ilogb(middle), 63) + 1] += bucket->value;
    }
}

static uint64_t octave_start(size_t octave)
{
    return !octave ? 0 : octave < LATENCY_OCTAVES ? UINT64_C(1) << (octave - 1) : UINT64_MAX;
}

struct result latency_query_histogram(const struct latency *latency, enum unit unit,
                                      const char *heading)
{
    uint64_t counts[LATENCY_OCTAVES] = {0};
    uint64_t largest = 0;
    size_t end = 0;
    struct result result = {0};

    latency_count_octaves(latency, counts);
    for (size_t i = 0; i < LATENCY_OCTAVES; i++) {
        largest = MAX(largest, counts[i]);
        end = counts[i] ? i + 1 : end;
    }

    for (size_t i = 0; i < end; i++) {
        if (!counts[i] && !(heading && result.rows.count))
            continue;

        result_add_row(&result);
        result_put(&result, "from", NULL, cell_amount(octave_start(i), unit));
        result_put(&result, "to", "under", cell_amount(octave_start(i + 1), unit));
        result_put(&result, "count", "calls", cell_count(counts[i]));
        result_put(&result, NULL, heading, cell_bar((double)counts[i], (double)largest));
    }
    return result;
}

static int compare_errors(const void *left, const void *right)
{
    const struct error_count *a = left;
    const struct error_count *b = right;

    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->error, b->error);
}

error_count_list latency_errors(const struct latency *latency)
{
    error_count_list list = {0};

    map_each(error, &latency->errors)
        vector_push(&list, (struct error_count){error->key, error->value});
    vector_sort(&list, compare_errors);
    return list;
}

const char *latency_error_name(uint64_t error, struct spare_name *spare)
{
    static const char *const kernel_names[] = {
        "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK",
    };
    if (error - FIRST_KERNEL_ERROR < COUNT_OF(kernel_names))
        return kernel_names[error - FIRST_KERNEL_ERROR];

    const char *name = error <= HIGHEST_ERROR ? strerrorname_np((int)error) : NULL;
    snprintf(spare->text, sizeof(spare->text), "errno %" PRIu64, error);
    return name ? name : spare->text;
}
