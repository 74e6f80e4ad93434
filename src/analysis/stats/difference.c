#include "analysis/stats/difference.h"

#include "analysis/stats/t_distribution.h"

#include <math.h>

#define TRIMMED_PART 5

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
    double *sorted = memcpy(memory_zeroed(count, sizeof(*sorted)), values, count * sizeof(*values));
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

    free(sorted);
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

struct difference difference_of(const pair_list *pairs, double risk)
{
    struct difference difference = {NAN, NAN, NAN, NAN, NAN};
    size_t count = pairs->count;
    if (!count)
        return difference;

    double *bases = memory_zeroed(count, sizeof(*bases));
    double *addeds = memory_zeroed(count, sizeof(*addeds));
    for (size_t i = 0; i < count; i++) {
        bases[i] = pairs->items[i].base;
        addeds[i] = pairs->items[i].test - pairs->items[i].base;
    }

    difference.base = trimmed_mean(bases, count);
    difference.added = trimmed_mean(addeds, count);
    if (count >= FEWEST_PAIRS)
        add_intervals(&difference, bases, addeds, count, risk);

    free(bases);
    free(addeds);
    return difference;
}
