#include "calibrate.h"

#define ROUNDS 15

/* A round lasts this many batches and clock steps, so that a coarse clock measures it too. */
#define CLOCK_STEPS 8
#define MOST_BATCHES 1024

/* Whatever the clock does, the writer must never run out: each event has room for a base record. */
#define SCRATCH_WORDS ((SONDE_CALIBRATION_EVENTS + 1) * (SONDE_RECORD_OVERHEAD + 2) + 1)

/* Not on the stack, of which an OP-TEE application has 2 KiB. */
static uint64_t scratch[SCRATCH_WORDS];
static volatile struct sonde_region private_header;
static uint64_t private_site;

/* Shift and subtract, because a freestanding build has no library routine to divide with. */
SONDE_LOCAL uint32_t divide(uint32_t dividend, uint32_t divisor)
{
    uint32_t quotient = 0;

    for (int bit = 31; bit >= 0; bit--) {
        if (dividend >> bit >= divisor) {
            dividend -= divisor << bit;
            quotient |= (uint32_t)1 << bit;
        }
    }
    return quotient;
}

SONDE_LOCAL uint32_t measure_round(struct sonde_thread *thread, void (*make_events)(void))
{
    struct sonde_writer *writer = &thread->writer;
    uint64_t start = 0;
    uint64_t last = sonde_probe_now(writer->probe);
    uint32_t batches = 0;
    int steps = -1; /* the round starts on a step, as it ends on one */

    writer->end = scratch + SCRATCH_WORDS;
    for (unsigned tries = 0; steps < CLOCK_STEPS && tries < MOST_BATCHES; tries++) {
        writer->cursor.next = scratch;
        make_events();
        batches++;

        uint64_t now = sonde_probe_now(writer->probe);
        if (now != last && ++steps == 0) {
            start = now;
            batches = 0;
        }
        last = now;
    }
    writer->cursor.limit = NULL;
    writer->cursor.next = NULL;
    writer->end = NULL;

    if (steps < CLOCK_STEPS || (last - start) >> (32 - SONDE_COST_FRACTION_BITS))
        return 0;

    /* Reading a real clock between batches costs nearly as much as an event. */
    uint32_t events = SONDE_CALIBRATION_EVENTS + (writer->probe->clock != SONDE_CLOCK_COUNTER);
    return divide((uint32_t)(last - start) << SONDE_COST_FRACTION_BITS, batches * events);
}

SONDE_LOCAL uint32_t measure_median(struct sonde_thread *thread, void (*make_events)(void))
{
    uint32_t sorted[ROUNDS];

    for (unsigned round = 0; round < ROUNDS; round++) {
        uint32_t cost = measure_round(thread, make_events);
        unsigned place = round;
        for (; place > 0 && ((volatile uint32_t *)sorted)[place - 1] > cost; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = cost;
    }
    return sorted[ROUNDS / 2];
}

/*
 * While the writer points at the scratch words, whoever owns the region must have no say in what it
 * does. So for that time the probe has a private header, which is never paused, and no blocks.
 */
uint64_t sonde_calibrate(struct sonde_thread *thread, void (*make_events)(void))
{
    struct sonde_probe *probe = thread->writer.probe;
    volatile struct sonde_region *region = probe->region;
    size_t block_count = probe->blocks.count;

    private_header.when_full = SONDE_WHEN_FULL_DROP;
    probe->region = &private_header;
    probe->blocks.count = 0;
    sonde_probe_follow(probe);

    uint32_t cost = measure_median(thread, make_events);

    probe->region = region;
    probe->blocks.count = block_count;
    sonde_probe_follow(probe);
    thread->blindness = SONDE_SEEING;
    thread->shadow.depth = 0;
    thread->shadow.highest_leave.position = 0;
    return cost;
}

uint64_t sonde_calibrate_counting(struct sonde_thread *thread, void (*make_events)(void),
                                  uint64_t key)
{
    struct sonde_counting *counting = &thread->writer.probe->counting;
    const volatile uint64_t *sites = counting->sites;
    size_t site_mask = counting->site_mask;
    if (!sites)
        return 0;

    private_site = key << SONDE_COUNTER_BITS;
    counting->sites = &private_site;
    counting->site_mask = 0;
    thread->counters.totals = scratch;
    thread->counters.mark = UINTPTR_MAX;

    uint64_t cost = sonde_calibrate(thread, make_events);

    sonde_counters_reset(&thread->counters);
    counting->sites = sites;
    counting->site_mask = site_mask;
    return cost;
}
