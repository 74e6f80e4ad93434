#include "decode/calls/counts.h"

#include "core/layout.h"

#define WIDEST_TOTAL (64 - SONDE_COUNTER_BITS)

void counts_add_reading(struct counts *counts, struct counts_reading reading)
{
    vector_push(&counts->readings, reading);
}

/* A total may be older than one that is known already. A narrow one wraps round. */
static void take_total(struct counts *counts, const struct counted_sites *sites, size_t counter,
                       uint64_t total)
{
    if (!counts->width || counter >= sites->functions.count)
        return;

    uint64_t *known = vector_reach(&counts->known, counter);
    uint64_t calls = (total - *known) & ((UINT64_C(1) << counts->width) - 1);
    if (!calls || calls >> (counts->width - 1))
        return;

    *known = total;
    if (!counts->is_paused)
        vector_push(&counts->found,
                    (struct counted_calls){counts->since, sites->functions.items[counter], calls});
}

void counts_settle(struct counts *counts, const struct counted_sites *sites, uint64_t time)
{
    while (counts->readings.count && counts->readings.items[0].time <= time) {
        struct counts_reading reading = counts->readings.items[0];

        for (size_t counter = 0; counter < reading.totals.count; counter++)
            take_total(counts, sites, counter, reading.totals.items[counter]);
        counts->since = MAX(counts->since, reading.time);
        if (reading.cause != READING_ROUTINE)
            counts->is_paused = reading.cause == READING_PAUSE;

        vector_free(&reading.totals);
        vector_remove(&counts->readings, 0);
    }
}

void counts_take_totals(struct counts *counts, const struct counted_sites *sites, uint64_t time,
                        const uint64_t *fields, size_t count)
{
    counts_settle(counts, sites, time);
    for (size_t i = 0; i < count; i++)
        take_total(counts, sites, fields[i] & SONDE_COUNTER_MASK, fields[i] >> SONDE_COUNTER_BITS);
}

void counts_take_stretch(struct counts *counts, const struct counted_sites *sites, uint64_t time,
                         const uint64_t *fields)
{
    counts_settle(counts, sites, time);
    counts->since = MAX(counts->since, time);
    counts->is_paused = fields[0];
    counts->width = fields[1] == sizeof(uint32_t) ? 32 : WIDEST_TOTAL;
}

bool counts_deliver(struct counts *counts, const struct counted_sites *sites, uint32_t calls_track,
                    bool is_last, struct batcher *output, struct error *error)
{
    if (!counts->found.count && !(is_last && counts->has_track))
        return true;

    if (!counts->has_track) {
        uint32_t thread = sites->catalog->tracks.items[calls_track].thread;
        counts->track =
            catalog_add_track(sites->catalog, (struct track){sites->type, thread}, NULL);
    }
    counts->has_track = !is_last;

    batcher_begin(output, output->sink, counts->track, 0);
    vector_each(found, &counts->found) {
        batcher_add(output, EVENT_PUSH, found->function, found->time);
        batcher_add_detailed(output, EVENT_SUMMARY, 0, found->time,
                             &(struct detail){DETAIL_SUMMARY, &found->calls, 1});
        batcher_add(output, EVENT_POP, 0, found->time);
    }
    counts->found.count = 0;
    return batcher_finish(output, is_last, error);
}

void counts_free(struct counts *counts)
{
    vector_each(reading, &counts->readings)
        vector_free(&reading->totals);
    vector_free(&counts->readings);
    vector_free(&counts->found);
    vector_free(&counts->known);
}
