#include "analysis/stats/difference.h"

#include "analysis/stats/t_distribution.h"

#include <math.h>

#define TRIMMED_PART 5

/* In samples, squared: the least that a count is taken to vary by from run to run. */
#define LEAST_COUNT_VARIANCE 4

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/*
 * Leaves in each value how much it sways the result: its distance from the mean, once the trimmed
 * values have moved to the nearest that was kept.
 */
static double trimmed_mean(double *values, size_t count)
{
    size_t trimmed = count / TRIMMED_PART;
    AUTO_FREE double *sorted =
        memcpy(memory_zeroed(count, sizeof(*sorted)), values, count * sizeof(*values));
    double kept_sum = 0;
    double moved_sum = 0;

    qsort(sorted, count, sizeof(*sorted), compare_numbers);
    for (size_t i = trimmed; i < count - trimmed; i++)
        kept_sum += sorted[i];

    for (size_t i = 0; i < count; i++) {
        values[i] = fmin(fmax(values[i], sorted[trimmed]), sorted[count - 1 - trimmed]);
        moved_sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] -= moved_sum / (double)count;

    return kept_sum / (double)(count - 2 * trimmed);
}

static double dot_product(const double *a, const double *b, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

size_t difference_freedom(size_t pairs)
{
    return pairs - 2 * (pairs / TRIMMED_PART) - 1;
}

static void add_intervals(struct difference *difference, const double *bases, const double *addeds,
                          size_t count, double risk)
{
    size_t kept = difference_freedom(count) + 1;
    double t = t_distribution_critical(kept - 1, risk);
    double scale = t * t / (double)(kept * (kept - 1));
    double base = difference->base;
    double added = difference->added;
    difference->margin = sqrt(scale * dot_product(addeds, addeds, count));

    /* The ratios r for which added - r * base is within its own margin: a r^2 - 2 b r + c <= 0. */
    double a = base * base - scale * dot_product(bases, bases, count);
    double b = base * added - scale * dot_product(bases, addeds, count);
    double c = added * added - difference->margin * difference->margin;
    if (base > 0 && a > 0) {
        double reach = sqrt(fmax(b * b - a * c, 0));

        /* Nothing takes less than no time. */
        difference->low = fmax((b - reach) / a, -1);
        difference->high = fmax((b + reach) / a, -1);
    }
}

struct difference difference_of_pairs(const pair_list *pairs, double risk)
{
    struct difference difference = {NAN, NAN, NAN, NAN, NAN, NAN};
    size_t count = pairs->count;
    if (!count)
        return difference;

    AUTO_FREE double *bases = memory_zeroed(count, sizeof(*bases));
    AUTO_FREE double *addeds = memory_zeroed(count, sizeof(*addeds));
    for (size_t i = 0; i < count; i++) {
        bases[i] = pairs->items[i].base;
        addeds[i] = pairs->items[i].test - pairs->items[i].base;
    }

    difference.base = trimmed_mean(bases, count);
    difference.added = trimmed_mean(addeds, count);
    difference.test = difference.base + difference.added;
    if (count >= FEWEST_PAIRS)
        add_intervals(&difference, bases, addeds, count, risk);

    return difference;
}

void spread_end_run(struct spread *spread, size_t run, bool keeps_runs)
{
    struct observation seen = spread->in_this_run;

    spread->sum += seen.value;
    spread->squares += seen.value * seen.value;
    spread->sampling_variance += seen.sampling_variance;
    if (keeps_runs && seen.value != 0)
        *vector_reach(&spread->runs, run) = seen;
    spread->in_this_run = (struct observation){0};
}

struct observation spread_run(const struct spread *spread, size_t run)
{
    return run < spread->runs.count ? spread->runs.items[run] : (struct observation){0};
}

bool spread_is_constant(const struct spread *spread, size_t runs)
{
    for (size_t run = 1; run < runs; run++) {
        if (spread_run(spread, run).value != spread_run(spread, 0).value)
            return false;
    }
    return true;
}

void spread_scale(struct spread *spread, double scale)
{
    spread->sum *= scale;
    spread->squares *= scale * scale;
    spread->sampling_variance *= scale * scale;
    vector_each(run, &spread->runs) {
        run->value *= scale;
        run->sampling_variance *= scale * scale;
    }
}

void spread_free(struct spread *spread)
{
    vector_free(&spread->runs);
}

static double sampling_margin(const struct spread spreads[SIDES], const size_t counts[SIDES],
                              double risk)
{
    double variance = 0;

    for (enum side_index side = 0; side < SIDES; side++)
        variance += spreads[side].sampling_variance / pow((double)counts[side], 2);
    return t_distribution_limit(risk) * sqrt(variance);
}

/* Welch's, which lets the sides vary by different amounts. */
static double margin_between_runs(const struct spread spreads[SIDES], const size_t counts[SIDES],
                                  double risk)
{
    double variance = 0;
    double shares = 0;

    for (enum side_index side = 0; side < SIDES; side++) {
        double runs = (double)counts[side];
        double scatter = spreads[side].squares - spreads[side].sum * spreads[side].sum / runs;
        double of_mean = MAX(scatter, 0) / (runs - 1) / runs;

        variance += of_mean;
        shares += of_mean * of_mean / (runs - 1);
    }
    if (shares <= 0)
        return 0;
    return t_distribution_critical((size_t)MAX(variance * variance / shares + 1e-9, 1), risk) *
           sqrt(variance);
}

struct difference difference_of_runs(const struct spread spreads[SIDES], const size_t runs[SIDES],
                                     enum evidence evidence, double risk)
{
    double base = spreads[SIDE_BASE].sum / (double)runs[SIDE_BASE];
    double test = spreads[SIDE_TEST].sum / (double)runs[SIDE_TEST];
    double margin = evidence == EVIDENCE_NONE ? NAN : sampling_margin(spreads, runs, risk);

    /* A few runs can agree by luck more closely than sampling allows. */
    if (evidence == EVIDENCE_RUNS)
        margin = fmax(margin, margin_between_runs(spreads, runs, risk));
    return (struct difference){base, test, test - base, margin, NAN, NAN};
}

/*
 * Counts of a few samples often tie, and then the runs seem to agree perfectly. Poisson's variance
 * would be too much for larger counts: a timer samples a long call far more evenly than that.
 */
static double least_variance(const struct spread *spread)
{
    if (spread->sampling_variance <= 0)
        return 0;

    double sample = spread->sampling_variance / spread->sum;
    return LEAST_COUNT_VARIANCE * sample * sample;
}

struct difference difference_of_paired_runs(const struct spread spreads[SIDES], size_t count,
                                            double risk)
{
    AUTO_FREE pair_list pairs = {0};
    double variance = 0;

    for (size_t i = 0; i < count; i++)
        vector_push(&pairs, (struct pair){spread_run(&spreads[SIDE_BASE], i).value,
                                          spread_run(&spreads[SIDE_TEST], i).value});
    struct difference difference = difference_of_pairs(&pairs, risk);
    if (isnan(difference.margin))
        return difference;

    for (enum side_index side = 0; side < SIDES; side++)
        variance += least_variance(&spreads[side]) / (double)count;
    double least = t_distribution_limit(risk) * sqrt(variance);

    difference.margin = fmax(difference.margin, least);
    if (!isnan(difference.low)) {
        double low = fmax((difference.added - least) / difference.base, -1);
        difference.low = fmin(difference.low, low);
        difference.high = fmax(difference.high, (difference.added + least) / difference.base);
    }
    return difference;
}
