#include "analysis/stats/t_distribution.h"

#include "base/memory.h"

#include <math.h>

#define BISECTIONS 50
#define NEWTON_STEPS 6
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

double t_distribution_critical(size_t freedom, double risk)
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

/* Newton's method on the logarithm of the tails, which is nearly a parabola. */
double t_distribution_limit(double risk)
{
    double value = sqrt(-2 * log(risk));

    for (int i = 0; i < NEWTON_STEPS; i++) {
        double tails = erfc(value / M_SQRT2);
        value += log(tails / risk) * tails / (sqrt(M_2_PI) * exp(-value * value / 2));
    }
    return value;
}
