#include "analysis/stats/difference.h"

#include "analysis/stats/t_distribution.h"

#include <math.h>

#define TRIMMED_PART 5
#define RISK_OF_RUNS 0.05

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

static void add_intervals(struct difference *difference, const double *bases, const double *addeds,
                          size_t count, double risk)
{
    size_t kept = count - 2 * (count / TRIMMED_PART);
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

static double sampling_margin(const struct spread spreads[SIDES], const size_t counts[SIDES])
{
    double variance = 0;

    for (enum side_index side = 0; side < SIDES; side++)
        variance += spreads[side].sampling_variance / pow((double)counts[side], 2);
    return NORMAL_CRITICAL * sqrt(variance);
}

/* Welch's, which lets the sides vary by different amounts. */
static double margin_between_runs(const struct spread spreads[SIDES], const size_t counts[SIDES])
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
    return t_distribution_critical((size_t)MAX(variance * variance / shares + 1e-9, 1),
                                   RISK_OF_RUNS) *
           sqrt(variance);
}

struct difference difference_of_runs(const struct spread spreads[SIDES], const size_t runs[SIDES],
                                     enum evidence evidence)
{
    double base = spreads[SIDE_BASE].sum / (double)runs[SIDE_BASE];
    double test = spreads[SIDE_TEST].sum / (double)runs[SIDE_TEST];
    double margin = evidence == EVIDENCE_NONE ? NAN : sampling_margin(spreads, runs);

    /* A few runs can agree by luck more closely than sampling allows. */
    if (evidence == EVIDENCE_RUNS)
        margin = fmax(margin, margin_between_runs(spreads, runs));
    return (struct difference){base, test, test - base, margin, NAN, NAN};
}
