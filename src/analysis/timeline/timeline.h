/*
 * Spans within a fixed budget. While they fit, all are kept. After that there is a resolution,
 * which grows as need be: a span shorter than it loses its callees, and merges with short
 * neighbours.
 */
#ifndef ANALYSIS_TIMELINE_TIMELINE_H
#define ANALYSIS_TIMELINE_TIMELINE_H

#include "analysis/timeline/spans.h"
#include "base/map.h"

#define TIMELINE_MOST_SPANS 100000
#define TIMELINE_MOST_NOTES 4000
#define TIMELINE_MOST_STATES 20000
#define TIMELINE_MOST_TRACKS 256
#define TIMELINE_DEEPEST 256
#define TIMELINE_LONGEST_TEXT 120

/* One span, or several that were merged. */
struct merged_span {
    uint64_t start;
    uint64_t end;
    uint64_t count;   /* of spans at this depth */
    uint64_t longest; /* the length of the one that gave the function, kind and error */
    char *text;       /* of the first mark */
    uint32_t function;
    uint16_t error;
    uint8_t depth;
    uint8_t kind;
    struct span_wait wait; /* of the longest */
};

typedef VECTOR(struct merged_span) merged_span_list;

/*
 * A thread's frames are the first lane, and its states the last. Its marks, gaps, pauses, waits for
 * the recorder and preemptions are one each.
 */
#define TIMELINE_STATE_LANE (1 + SPAN_RUNNING - SPAN_MARK)
#define TIMELINE_LANES (TIMELINE_STATE_LANE + 1)

struct timeline_row {
    uint32_t thread;
    merged_span_list lanes[TIMELINE_LANES]; /* in order of their ends */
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
    uint64_t too_deep;   /* spans that were left out */
    struct map left_out; /* the threads that found no track */
};

void timeline_add_span(struct timeline *timeline, const struct span *span);
void timeline_free_tracks(struct timeline *timeline);

#endif
