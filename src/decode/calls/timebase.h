/* Turns a probe's ticks into nanoseconds since the recording began. */
#ifndef DECODE_CALLS_TIMEBASE_H
#define DECODE_CALLS_TIMEBASE_H

#include <stdbool.h>
#include <stdint.h>

#define TIMEBASE_FRACTION_BITS 32

struct timebase {
    uint64_t origin_ticks;
    uint64_t origin; /* the time at those ticks */
    uint64_t scale;  /* nanoseconds a tick, in fixed point */
};

static inline uint64_t timebase_length(const struct timebase *timebase, uint64_t ticks)
{
    unsigned __int128 length = (unsigned __int128)ticks * timebase->scale >> TIMEBASE_FRACTION_BITS;
    return length >> 62 ? UINT64_C(1) << 62 : (uint64_t)length;
}

/* Ticks before the origin count as the origin. */
static inline uint64_t timebase_time(const struct timebase *timebase, uint64_t ticks)
{
    return timebase->origin + timebase_length(timebase, ticks > timebase->origin_ticks
                                                            ? ticks - timebase->origin_ticks
                                                            : 0);
}

/* A clock of known rate. A rate of 0 counts each tick as one. */
struct timebase timebase_of_rate(uint64_t hertz, uint64_t origin_ticks, uint64_t origin);

double timebase_hertz(const struct timebase *timebase);

#endif
