#include "analysis/stats/wilson.h"

#include "analysis/stats/t_distribution.h"

#include <math.h>

struct interval wilson_interval(double share, double samples)
{
    if (samples <= 0)
        return (struct interval){0, 1};

    double spread = NORMAL_CRITICAL * NORMAL_CRITICAL / samples;
    double centre = (share + spread / 2) / (1 + spread);
    double reach = sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
    return (struct interval){fmax(centre - reach, 0), fmin(centre + reach, 1)};
}
