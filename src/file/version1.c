#include "file/version1.h"

#include "model/recording.h"

/* The capabilities that stood for a kind of track. */
#define HAD_SAMPLES (1U << 3)
#define HAD_INTERRUPTS (1U << 5)

/* Handlers had a thread of their own, beside the core's. */
#define HANDLERS_TID 2

static enum track_kind kind_of(const char *source, unsigned capabilities)
{
    if (capabilities & HAD_SAMPLES)
        return TRACK_SAMPLES;
    if ((capabilities & (HAS_RESULTS | HAS_STACKS)) == HAS_RESULTS)
        return TRACK_SYSCALLS;
    return strcmp(source, "pt") == 0 ? TRACK_INSTRUCTIONS : TRACK_CALLS;
}

void version1_set_profile(struct catalog *catalog, const char *source, enum unit unit,
                          unsigned capabilities, enum unit weight_unit, enum unit sample_clock)
{
    enum unit clock = capabilities & HAD_SAMPLES ? sample_clock : unit;
    struct track_type type = track_type_timed(kind_of(source, capabilities), source, clock,
                                              capabilities & ~(HAD_SAMPLES | HAD_INTERRUPTS));
    type.unit = unit;
    type.weight_unit = weight_unit;
    catalog_set_type(catalog, 0, type);

    if (capabilities & HAD_INTERRUPTS)
        catalog_set_type(
            catalog, 1,
            track_type_timed(TRACK_INTERRUPTS, source, clock,
                             HAS_CALL_COUNTS | HAS_STACKS | (capabilities & HAS_TIMELINE)));
}

void version1_set_track(struct catalog *catalog, uint32_t thread, uint32_t probe_cost)
{
    struct track_type *interrupts = catalog_find_type(catalog, TRACK_INTERRUPTS);
    bool has_handlers = interrupts && catalog->threads.items[thread].tid == HANDLERS_TID;

    catalog_set_track(catalog, thread,
                      (struct track){has_handlers ? interrupts : catalog_reach_type(catalog, 0),
                                     thread, .is_of_processor = interrupts,
                                     .probe_cost = probe_cost});
}

/* It kept the periods of every perf event, but had no unit for most. */
void version1_finish(struct catalog *catalog)
{
    struct track_type *type = catalog_reach_type(catalog, 0);

    if (type->weight_unit == UNIT_SAMPLES && metadata_text(metadata_of(catalog), "event"))
        type->weight_unit = UNIT_EVENTS;
}

enum detail_type version1_detail_type(enum track_kind track, unsigned event, size_t value_count)
{
    switch (event) {
    case EVENT_SUMMARY:
        return value_count >= LATENCY_COUNTS ? DETAIL_LATENCIES : DETAIL_SUMMARY;
    case EVENT_SAMPLE:
        return DETAIL_SAMPLE;
    case EVENT_BLOCK:
        return DETAIL_BLOCK;
    default:
        return !value_count                ? DETAIL_TEXT
               : track == TRACK_INTERRUPTS ? DETAIL_INTERRUPT
                                           : DETAIL_RESULT;
    }
}
