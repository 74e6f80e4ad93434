#include "model/periods.h"

void periods_note_unequal(struct catalog *catalog)
{
    if (catalog->has_unequal_periods || catalog->weight_unit == UNIT_SAMPLES)
        return;

    pthread_mutex_lock(&catalog->lock);
    catalog->has_unequal_periods = true;
    if (!catalog->is_unit_chosen)
        catalog->unit = catalog->weight_unit;
    catalog->note_changes++;
    pthread_mutex_unlock(&catalog->lock);
}

void periods_note(struct catalog *catalog, const struct detail *sample)
{
    uint64_t count = detail_value(sample, SAMPLE_COUNT);
    if (!count || catalog->has_unequal_periods)
        return;

    double period = (double)detail_value(sample, SAMPLE_WEIGHT) / (double)count;
    if (!catalog->has_period)
        catalog->first_period = period;
    catalog->has_period = true;
    if (periods_differ(period, catalog->first_period) || detail_value(sample, SAMPLE_DEVIATION))
        periods_note_unequal(catalog);
}

void periods_note_batch(struct catalog *catalog, const struct batch *batch)
{
    if (catalog->has_unequal_periods || catalog->weight_unit == UNIT_SAMPLES ||
        !(catalog->capabilities & HAS_SAMPLES))
        return;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind == EVENT_SAMPLE)
            periods_note(catalog, event_detail(batch, event));
    }
}

const char *periods_event(const struct catalog *catalog)
{
    const char *name = catalog_fact(catalog, PERIODS_EVENT_FACT);

    return name && catalog->weight_unit == UNIT_EVENTS ? name : unit_name(catalog->weight_unit);
}
