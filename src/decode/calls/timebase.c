#include "decode/calls/timebase.h"

#include "base/units.h"

struct timebase timebase_of_rate(uint64_t hertz, uint64_t origin_ticks, uint64_t origin)
{
    uint64_t scale = (SECOND << TIMEBASE_FRACTION_BITS) / (hertz ? hertz : SECOND);
    return (struct timebase){origin_ticks, origin, scale};
}

double timebase_hertz(const struct timebase *timebase)
{
    return (double)(SECOND << TIMEBASE_FRACTION_BITS) / (double)timebase->scale;
}
