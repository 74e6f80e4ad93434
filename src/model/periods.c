#include "model/periods.h"

void periods_note_unequal(struct track_type *type)
{
    if (type->weight_unit == UNIT_SAMPLES)
        return;

    type->has_unequal_periods = true;
    if (!type->is_unit_chosen)
        type->unit = type->weight_unit;
}

void periods_note(struct track_type *type, const struct detail *sample)
{
    uint64_t count = detail_value(sample, SAMPLE_COUNT);
    if (!count || type->has_unequal_periods)
        return;

    double period = (double)detail_value(sample, SAMPLE_WEIGHT) / (double)count;
    if (!type->has_period)
        type->first_period = period;
    type->has_period = true;
    if (periods_differ(period, type->first_period) || detail_value(sample, SAMPLE_DEVIATION))
        periods_note_unequal(type);
}

void periods_note_batch(struct track_type *type, const struct batch *batch)
{
    if (type->has_unequal_periods || type->weight_unit == UNIT_SAMPLES ||
        !track_type_is_sampled(type))
        return;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind == EVENT_SAMPLE)
            periods_note(type, event_detail(batch, event));
    }
}
