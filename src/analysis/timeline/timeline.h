/*
 * Spans within a fixed budget. While they fit, all are kept. After that they are merged at a
 * resolution, which grows as need be.
 */
#ifndef ANALYSIS_TIMELINE_TIMELINE_H
#define ANALYSIS_TIMELINE_TIMELINE_H

#include "analysis/timeline/span_store.h"
#include "base/map.h"
#include "base/units.h"

#define TIMELINE_MOST_SPANS 100000
#define TIMELINE_MOST_NOTES 4000
#define TIMELINE_MOST_STATES 20000
#define TIMELINE_MOST_TRACKS 256
#define TIMELINE_DEEPEST 256
#define TIMELINE_LONGEST_TEXT 120

/*
 * A thread's frames are the first lane, and its states the last. Its marks, gaps, pauses, waits for
 * the recorder and preemptions are one each.
 */
#define TIMELINE_STATE_LANE (1 + SPAN_RUNNING - SPAN_MARK)
#define TIMELINE_LANES (TIMELINE_STATE_LANE + 1)

struct timeline_row {
    uint32_t thread;
    merged_span_list lanes[TIMELINE_LANES];
};

/* Frames, notes and states have a budget each, so that a busy thread does not crowd out its marks.
 */
struct timeline_budget {
    size_t used;
    uint64_t resolution; /* 0 while nothing is merged */
    uint64_t seen;
};

/* All zero is an empty one. */
struct timeline {
    VECTOR(struct timeline_row) tracks;
    struct map indexes; /* from a thread to 1 + its track */
    struct timeline_budget frames;
    struct timeline_budget notes;
    struct timeline_budget states;
    uint64_t too_deep;          /* spans that were left out */
    struct map left_out;        /* the threads that found no track */
    struct time_range reserved; /* it covers this time, with or without spans; or all zero */

    /* If this is set before the first span, it gets each one unmerged. The timeline owns it. */
    struct span_store *store;
};

/* What a viewer shows of a timeline. */
struct timeline_view {
    struct time_range time;
    uint64_t pixels; /* its width, which is not 0 */
    uint64_t first_track;
    uint64_t tracks;
};

void timeline_add_span(struct timeline *timeline, const struct span *span);

/* These make room for spans from elsewhere. A timeline with no tracks covers no time. */
void timeline_reserve_track(struct timeline *timeline, uint32_t thread);
void timeline_reserve_time(struct timeline *timeline, struct time_range time);

/* The earliest start of any span or of the reserved time; 0 if there is none. */
uint64_t timeline_origin(const struct timeline *timeline);

/*
 * Fills an empty timeline from the finished store of a whole one. It gets the same tracks, and
 * those in view get the spans that touch the view. Spans narrower than a pixel are merged, and
 * wider ones too if there are more than the budget.
 */
bool timeline_zoom(const struct timeline *whole, const struct timeline_view *view,
                   struct timeline *part, struct error *error);

void timeline_free_tracks(struct timeline *timeline);

#endif
