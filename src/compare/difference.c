#include "compare/difference.h"

#include <math.h>

#define TRIMMED_PART 5
#define BISECTIONS 50

/* Beyond this, t has all but stopped shrinking, and stopping here errs on the safe side. */
#define MOST_FREEDOM 1000

/* P(|t| < sqrt(freedom) tan(angle)): the finite series for a whole number of degrees. */
static double t_coverage(size_t freedom, double angle)
{
    bool is_odd = freedom % 2;
    double cosine = cos(angle);
    double term = is_odd ? cosine : 1;
    double sum = 0;

    for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double difference_critical_t(size_t freedom, double risk)
{
    double low = 0;
    double high = M_PI_2;

    freedom = MIN(freedom, MOST_FREEDOM);
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(t_coverage(freedom, middle) < 1 - risk ? &low : &high) = middle;
    }
    return sqrt((double)freedom) * tan(high);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Sorts the values. */
static double trimmed_mean(double *values, size_t count)
{
    size_t trimmed = count / TRIMMED_PART;
    double sum = 0;

    qsort(values, count, sizeof(*values), compare_numbers);
    for (size_t i = trimmed; i < count - trimmed; i++)
        sum += values[i];
    return sum / (double)(count - 2 * trimmed);
}

/* From the spread that is left when each trimmed value moves to the nearest that was kept. */
static double trimmed_margin(double *sorted, size_t count, double risk)
{
    size_t trimmed = count / TRIMMED_PART;
    size_t kept = count - 2 * trimmed;
    double mean = 0;
    double squares = 0;

    for (size_t i = 0; i < trimmed; i++) {
        sorted[i] = sorted[trimmed];
        sorted[count - 1 - i] = sorted[count - 1 - trimmed];
    }
    for (size_t i = 0; i < count; i++)
        mean += sorted[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - mean) * (sorted[i] - mean);

    return difference_critical_t(kept - 1, risk) * sqrt(squares / (double)(kept * (kept - 1)));
}

struct difference difference_of(const pair_list *pairs, double risk)
{
    struct difference difference = {NAN, NAN, NAN};
    size_t count = pairs->count;
    if (!count)
        return difference;

    double *values = memory_zeroed(count, sizeof(*values));
    for (size_t i = 0; i < count; i++)
        values[i] = pairs->items[i].base;
    difference.base = trimmed_mean(values, count);

    for (size_t i = 0; i < count; i++)
        values[i] = pairs->items[i].test - pairs->items[i].base;
    difference.added = trimmed_mean(values, count);
    if (count >= FEWEST_PAIRS)
        difference.margin = trimmed_margin(values, count, risk);

    free(values);
    return difference;
}
