/* The time-stamp counter, as TSC, TMA, MTC, CYC and CBR packets tell it. */
#ifndef DECODE_PT_CLOCK_H
#define DECODE_PT_CLOCK_H

#include "decode/pt/packet.h"

/* What packets do not say. Each is 0 if unknown, and the packets that need it are then unused. */
struct pt_timing {
    uint64_t mtc_period;    /* the hardware's field: an MTC every 2^this crystal ticks */
    uint64_t tsc_ticks;     /* in `crystal_ticks`: CPUID leaf 0x15, EBX */
    uint64_t crystal_ticks; /* and EAX */
    uint64_t nominal_ratio; /* the counter's rate over the bus clock's */

    /* As in perf_event_mmap_page: nanoseconds = zero + (ticks * multiplier >> shift). */
    uint64_t multiplier;
    uint64_t shift;
    uint64_t zero;

    uint64_t reference; /* the whole counter, at some moment near the trace */
};

/* A TSC packet has only the counter's lowest 56 bits, which wrap in 278 days at 3 GHz. */
#define PT_TSC_WRAP (UINT64_C(1) << 56)

/* Start it all zero but for the timing. */
struct pt_clock {
    const struct pt_timing *timing;
    uint64_t now; /* 0 until a TSC */

    uint64_t base; /* the counter at the last TMA's crystal tick; 0 if there has been none */
    uint64_t crystal_elapsed;
    uint64_t last_crystal;
    uint64_t crystal_mask; /* the bits of that which are known */

    double ticks_a_cycle;
    double fraction; /* of a tick, left over from the last CYC */
};

/* Returns whether the packet told the time. */
bool pt_clock_take(struct pt_clock *clock, const struct pt_packet *packet);

/* Takes the rate from the nominal ratio, with a bus of 100 MHz, unless it is known already. */
void pt_timing_complete(struct pt_timing *timing);

/* The whole counter for a TSC packet's payload: of those it could be, the nearest to `reference`.
 */
uint64_t pt_timing_extend(const struct pt_timing *timing, uint64_t payload);

/* The counter at a time of the sideband's; 0 if they cannot be related. */
uint64_t pt_timing_ticks_at(const struct pt_timing *timing, uint64_t nanoseconds);

#endif
