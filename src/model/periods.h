/*
 * A sample counts for its period. While all periods are equal, a count of samples says the same and
 * reads more easily, so the catalog's unit starts as samples and becomes the weight unit once two
 * differ. That can happen at any batch: a sink keeps both sums, and picks one at the end.
 */
#ifndef MODEL_PERIODS_H
#define MODEL_PERIODS_H

#include "model/catalog.h"
#include "model/event.h"

/* The fact that names what UNIT_EVENTS counts, without modifiers, as in "page-faults". */
#define PERIODS_EVENT_FACT "counts"

/* Whether two mean periods differ by more than the rounding of a weight explains. */
static inline bool periods_differ(double a, double b)
{
    return a - b >= 1 || b - a >= 1;
}

/* Whoever gives a sample to a sink tells the catalog of it first. */
void periods_note(struct catalog *catalog, const struct detail *sample);
void periods_note_batch(struct catalog *catalog, const struct batch *batch);

/* The same, where it is known without seeing them. */
void periods_note_unequal(struct catalog *catalog);

/* Whether the figures are weights that are not in proportion to the counts of samples. */
static inline bool periods_matter(const struct catalog *catalog)
{
    return catalog->has_unequal_periods && catalog->unit != UNIT_SAMPLES;
}

/* What the weights count, such as "cycles" or "page-faults". Only those of one name add up. */
const char *periods_event(const struct catalog *catalog);

#endif
