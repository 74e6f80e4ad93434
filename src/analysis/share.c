#include "analysis/share.h"

#include <math.h>

#define NORMAL_97_5_PERCENTILE 1.959964

struct interval share_interval(double share, double samples)
{
    if (samples <= 0)
        return (struct interval){0, 1};

    double spread = NORMAL_97_5_PERCENTILE * NORMAL_97_5_PERCENTILE / samples;
    double centre = (share + spread / 2) / (1 + spread);
    double reach = sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
    return (struct interval){fmax(centre - reach, 0), fmin(centre + reach, 1)};
}
