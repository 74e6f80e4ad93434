/*
 * A sample counts for its period. While all periods are equal, a count of samples says the same and
 * reads more easily, so a track's unit starts as samples and becomes the weight unit once two
 * differ. That can happen at any batch: a sink keeps both sums, and picks one at the end.
 */
#ifndef MODEL_PERIODS_H
#define MODEL_PERIODS_H

#include "model/event.h"
#include "model/track.h"

/* Whether two mean periods differ by more than the rounding of a weight explains. */
static inline bool periods_differ(double a, double b)
{
    return a - b >= 1 || b - a >= 1;
}

/* Whoever gives a sample to a sink tells its track's type of it first. */
void periods_note(struct track_type *type, const struct detail *sample);
void periods_note_batch(struct track_type *type, const struct batch *batch);

/* The same, where it is known without seeing them. */
void periods_note_unequal(struct track_type *type);

/* Whether the figures are weights that are not in proportion to the counts of samples. */
static inline bool periods_matter(const struct track_type *type)
{
    return type->has_unequal_periods && type->unit != UNIT_SAMPLES;
}

/* What the weights count, such as "cycles" or "page-faults". Only those of one name add up. */
static inline const char *periods_event(const struct track_type *type)
{
    bool is_named = type->weight_unit == UNIT_EVENTS || type->weight_unit == UNIT_NANOSECONDS;

    return type->event && is_named ? type->event : unit_name(type->weight_unit);
}

#endif
