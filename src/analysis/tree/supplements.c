#include "analysis/tree/supplements.h"

#include "analysis/tree/distortion.h"

void supplements_start(struct supplements *supplements, const struct stream *stream,
                       struct image_cache *images, bool is_raw)
{
    const struct track_type *type = stream->choice.type;
    struct catalog *catalog = stream->catalog;

    *supplements = (struct supplements){catalog};
    if (type->capabilities & HAS_RESULTS)
        latencies_start(&supplements->latencies, catalog, is_raw);
    if (stream->choice.shown_kinds & TRACK_BIT(TRACK_INTERRUPTS))
        interrupts_start(&supplements->interrupts, catalog);
    if (type->capabilities & HAS_MASKABLE)
        skid_start(&supplements->skid, catalog, images);
    if (track_type_is_sampled(type) && !(type->capabilities & HAS_TIMELINE))
        shared_bins_start(&supplements->shared_bins, catalog);
}

void supplements_join(struct supplements *supplements, struct tee *tee)
{
    tee_add(tee, &supplements->latencies.sink);
    tee_add(tee, &supplements->durations.sink);
    tee_add(tee, &supplements->interrupts.sink);
    tee_add(tee, &supplements->skid.spots.sink);
    tee_add(tee, &supplements->shared_bins.sink);
}

void supplements_finish(struct supplements *supplements, const struct profile *profile)
{
    distortion_check(profile);
    latencies_add_up(&supplements->latencies, profile->tree->grouping);
    if (supplements->latencies.lacks_details)
        diagnostics_warn(diagnostics_of(supplements->catalog), "summary-no-latencies",
                         "--summary kept no errors or percentiles of system calls");

    durations_finish(&supplements->durations, profile->tree->grouping);
    interrupts_finish(&supplements->interrupts);

    /* One of several files may have turned out to see into code that has interrupts off. */
    if (profile->type->capabilities & HAS_MASKABLE)
        skid_finish(&supplements->skid);
}

void supplements_free(struct supplements *supplements)
{
    latencies_free(&supplements->latencies);
    durations_free(&supplements->durations);
    interrupts_free(&supplements->interrupts);
    skid_free(&supplements->skid);
    shared_bins_free(&supplements->shared_bins);
}
