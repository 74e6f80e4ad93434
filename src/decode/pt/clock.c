#include "decode/pt/clock.h"

#define LONGEST_MTC_PERIOD 15
#define LARGEST_SHIFT 32
#define BUS_PERIOD 10 /* nanoseconds */
#define TMA_MASK 0xffff

static bool take_mtc(struct pt_clock *clock, uint64_t payload)
{
    const struct pt_timing *timing = clock->timing;
    if (!clock->base || !timing->crystal_ticks || !timing->tsc_ticks)
        return false;

    uint64_t mask = (UINT64_C(0x100) << timing->mtc_period) - 1;
    uint64_t crystal = payload << timing->mtc_period;
    clock->crystal_elapsed += (crystal - clock->last_crystal) & mask & clock->crystal_mask;
    clock->last_crystal = crystal;
    clock->crystal_mask = mask;

    clock->now = clock->base + clock->crystal_elapsed * timing->tsc_ticks / timing->crystal_ticks;
    clock->fraction = 0;
    return true;
}

static bool take_cycles(struct pt_clock *clock, uint64_t cycles)
{
    if (!clock->now || clock->ticks_a_cycle == 0)
        return false;

    double ticks =
        (double)(int64_t)MIN(cycles, UINT32_MAX) * clock->ticks_a_cycle + clock->fraction;
    int64_t whole = (int64_t)ticks;
    clock->now += (uint64_t)whole;
    clock->fraction = ticks - (double)whole;
    return true;
}

bool pt_clock_take(struct pt_clock *clock, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_TSC:
        clock->now = pt_timing_extend(clock->timing, packet->payload);
        clock->fraction = 0;
        return true;
    case PT_TMA:
        clock->base = clock->now > packet->extra ? clock->now - packet->extra : 0;
        clock->crystal_elapsed = 0;
        clock->last_crystal = packet->payload;
        clock->crystal_mask = TMA_MASK;
        return false;
    case PT_CBR:
        if (packet->payload)
            clock->ticks_a_cycle = (double)clock->timing->nominal_ratio / (double)packet->payload;
        return false;
    case PT_MTC:
        return take_mtc(clock, packet->payload);
    case PT_CYC:
        return take_cycles(clock, packet->payload);
    default:
        return false;
    }
}

void pt_timing_complete(struct pt_timing *timing)
{
    timing->mtc_period = MIN(timing->mtc_period, LONGEST_MTC_PERIOD);
    timing->nominal_ratio = MIN(timing->nominal_ratio, UINT8_MAX);
    if (timing->multiplier && timing->multiplier <= UINT32_MAX && timing->shift <= LARGEST_SHIFT)
        return;

    timing->shift = 28;
    timing->zero = 0;
    timing->multiplier =
        timing->nominal_ratio ? ((uint64_t)BUS_PERIOD << timing->shift) / timing->nominal_ratio : 0;
}

uint64_t pt_timing_extend(const struct pt_timing *timing, uint64_t payload)
{
    uint64_t earliest = timing->reference - MIN(timing->reference, PT_TSC_WRAP / 2);

    return earliest + (payload - earliest) % PT_TSC_WRAP;
}

uint64_t pt_timing_ticks_at(const struct pt_timing *timing, uint64_t nanoseconds)
{
    if (!timing->multiplier || !nanoseconds)
        return 0;

    uint64_t elapsed = nanoseconds - timing->zero;
    if ((int64_t)elapsed < 0)
        return 0;
    return (elapsed / timing->multiplier << timing->shift) +
           (elapsed % timing->multiplier << timing->shift) / timing->multiplier;
}
