#include "analysis/timeline/timeline.h"

#define AFTER_MAKING_ROOM(limit) ((limit) / 4 * 3)

/* At the coarsest resolution a lane keeps one span a depth, so making room always ends. */
_Static_assert(TIMELINE_DEEPEST < AFTER_MAKING_ROOM(TIMELINE_MOST_SPANS) / TIMELINE_MOST_TRACKS,
               "frames");
_Static_assert(TIMELINE_LANES < AFTER_MAKING_ROOM(TIMELINE_MOST_NOTES) / TIMELINE_MOST_TRACKS,
               "notes");
_Static_assert(TIMELINE_MOST_TRACKS < AFTER_MAKING_ROOM(TIMELINE_MOST_STATES), "states");

/* The lanes that share a budget. */
struct lane_range {
    struct timeline_budget *budget;
    size_t limit;
    size_t first;
    size_t end;
};

static inline bool is_short(const struct merged_span *merged, uint64_t resolution)
{
    return merged->end - merged->start < resolution;
}

static inline void merge(struct merged_span *into, const struct merged_span *next)
{
    into->end = next->end;
    into->count += next->count;
    if (next->longest > into->longest) {
        into->longest = next->longest;
        into->function = next->function;
        into->kind = next->kind;
        into->error = next->error;
        into->wait = next->wait;
    }
    if (next->text)
        free(next->text);
}

/*
 * A lane is in order of ends. So its last spans that are deeper than the new one are that
 * one's callees, and a last one of the same depth has the same caller.
 */
static inline void append(merged_span_list *lane, const struct merged_span *merged,
                          struct timeline_budget *budget)
{
    if (is_short(merged, budget->resolution)) {
        for (; lane->count && vector_last(lane)->depth > merged->depth; lane->count--)
            budget->used--;

        struct merged_span *last = lane->count ? vector_last(lane) : NULL;
        if (last && last->depth == merged->depth && is_short(last, budget->resolution) &&
            merged->start - last->end < budget->resolution) {
            merge(last, merged);
            return;
        }
    }
    vector_push(lane, *merged);
    budget->used++;
}

/* In place: a lane never grows by it. */
static void coarsen(merged_span_list *lane, struct timeline_budget *budget)
{
    size_t count = lane->count;

    lane->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct merged_span merged = lane->items[i];
        append(lane, &merged, budget);
    }
}

static inline struct lane_range range_of(struct timeline *timeline, enum span_kind kind)
{
    if (kind < SPAN_MARK)
        return (struct lane_range){&timeline->frames, TIMELINE_MOST_SPANS, 0, 1};
    if (kind < SPAN_RUNNING)
        return (struct lane_range){&timeline->notes, TIMELINE_MOST_NOTES, 1, TIMELINE_STATE_LANE};
    return (struct lane_range){&timeline->states, TIMELINE_MOST_STATES, TIMELINE_STATE_LANE,
                               TIMELINE_LANES};
}

static void make_room(struct timeline *timeline, struct lane_range range)
{
    struct timeline_budget *budget = range.budget;

    while (budget->used > AFTER_MAKING_ROOM(range.limit) && budget->resolution < UINT64_MAX) {
        budget->resolution += MIN(budget->resolution / 2 + 1, UINT64_MAX - budget->resolution);
        budget->used = 0;
        vector_each(track, &timeline->tracks) {
            for (size_t lane = range.first; lane < range.end; lane++)
                coarsen(&track->lanes[lane], budget);
        }
    }
}

static struct timeline_row *track_of(struct timeline *timeline, uint32_t thread)
{
    uint64_t index = map_get(&timeline->indexes, thread);

    if (UNLIKELY(!index)) {
        if (timeline->tracks.count == TIMELINE_MOST_TRACKS) {
            map_put(&timeline->left_out, thread, 1);
            return NULL;
        }
        index = 1 + vector_push(&timeline->tracks, (struct timeline_row){thread});
        map_put(&timeline->indexes, thread, index);
    }
    return &timeline->tracks.items[index - 1];
}

static char *shorten(const char *text)
{
    size_t length = strnlen(text, TIMELINE_LONGEST_TEXT);

    while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    return text_format("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

void timeline_add_span(struct timeline *timeline, const struct span *span)
{
    struct timeline_row *track = track_of(timeline, span->thread);
    if (!track)
        return;
    if (span->depth >= TIMELINE_DEEPEST) {
        timeline->too_deep++;
        return;
    }

    struct lane_range range = range_of(timeline, span->kind);
    size_t lane = span->kind < SPAN_MARK ? 0 : MIN(1 + span->kind - SPAN_MARK, TIMELINE_STATE_LANE);
    struct merged_span merged = {
        .start = span->start,
        .end = span->end,
        .count = 1,
        .longest = span->end - span->start,
        .text = span->text ? shorten(span->text) : NULL,
        .function = span->function,
        .error = (uint16_t)MIN(span->error, UINT16_MAX),
        .depth = (uint8_t)span->depth,
        .kind = (uint8_t)span->kind,
        .wait = span->wait,
    };

    range.budget->seen++;
    append(&track->lanes[lane], &merged, range.budget);
    if (UNLIKELY(range.budget->used > range.limit))
        make_room(timeline, range);
}

void timeline_free_tracks(struct timeline *timeline)
{
    vector_each(track, &timeline->tracks) {
        for (size_t lane = 0; lane < TIMELINE_LANES; lane++) {
            vector_each(merged, &track->lanes[lane])
                free(merged->text);
            vector_free(&track->lanes[lane]);
        }
    }
    vector_free(&timeline->tracks);
    map_free(&timeline->indexes);
    map_free(&timeline->left_out);
}
