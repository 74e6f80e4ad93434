#include "analysis/timeline/timeline.h"

#define AFTER_MAKING_ROOM(limit) ((limit) / 4 * 3)

/* Unpacking this many spans for one view takes some tens of milliseconds. */
#define MOST_SPANS_READ 1000000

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

static inline size_t lane_of(enum span_kind kind)
{
    return kind < SPAN_MARK ? 0 : MIN(1 + kind - SPAN_MARK, TIMELINE_STATE_LANE);
}

static inline struct lane_range range_of(struct timeline *timeline, size_t lane)
{
    if (lane == 0)
        return (struct lane_range){&timeline->frames, TIMELINE_MOST_SPANS, 0, 1};
    if (lane < TIMELINE_STATE_LANE)
        return (struct lane_range){&timeline->notes, TIMELINE_MOST_NOTES, 1, TIMELINE_STATE_LANE};
    return (struct lane_range){&timeline->states, TIMELINE_MOST_STATES, TIMELINE_STATE_LANE,
                               TIMELINE_LANES};
}

static void make_room(struct timeline *timeline, struct lane_range range)
{
    struct timeline_budget *budget = range.budget;

    while (budget->used > AFTER_MAKING_ROOM(range.limit) && budget->resolution < UINT64_MAX) {
        budget->resolution = merged_spans_next_resolution(budget->resolution);
        budget->used = 0;
        vector_each(track, &timeline->tracks) {
            for (size_t lane = range.first; lane < range.end; lane++) {
                merged_spans_coarsen(&track->lanes[lane], budget->resolution);
                budget->used += track->lanes[lane].count;
            }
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

    size_t lane = lane_of(span->kind);
    struct lane_range range = range_of(timeline, lane);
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

    if (timeline->store)
        span_store_add(timeline->store,
                       (size_t)(track - timeline->tracks.items) * TIMELINE_LANES + lane, &merged);

    range.budget->seen++;
    range.budget->used -= track->lanes[lane].count;
    merged_spans_append(&track->lanes[lane], &merged, range.budget->resolution);
    range.budget->used += track->lanes[lane].count;
    if (UNLIKELY(range.budget->used > range.limit))
        make_room(timeline, range);
}

void timeline_reserve_track(struct timeline *timeline, uint32_t thread)
{
    track_of(timeline, thread);
}

void timeline_reserve_time(struct timeline *timeline, struct time_range time)
{
    struct time_range *reserved = &timeline->reserved;
    if (!time.end || !timeline->tracks.count)
        return;

    reserved->start = reserved->end ? MIN(reserved->start, time.start) : time.start;
    reserved->end = MAX(reserved->end, time.end);
}

uint64_t timeline_origin(const struct timeline *timeline)
{
    uint64_t origin = timeline->tracks.count ? UINT64_MAX : 0;

    if (timeline->reserved.end)
        origin = timeline->reserved.start;
    vector_each(track, &timeline->tracks) {
        for (size_t lane = 0; lane < TIMELINE_LANES; lane++) {
            vector_each(merged, &track->lanes[lane])
                origin = MIN(origin, merged->start);
        }
    }
    return origin;
}

static bool is_in_view(const struct timeline_view *view, size_t track)
{
    return track >= view->first_track && track - view->first_track < view->tracks;
}

static uint64_t cost_of_view(const struct timeline *whole, const struct timeline_view *view,
                             uint64_t resolution)
{
    struct span_query query = {view->time.start, view->time.end, resolution};
    uint64_t cost = 0;

    for (size_t lane = 0; lane < whole->tracks.count * TIMELINE_LANES; lane++) {
        if (is_in_view(view, lane / TIMELINE_LANES))
            cost += span_store_cost(whole->store, lane, &query);
    }
    return cost;
}

/* A pixel; or more, if so many busy threads are in view that a pixel would take too long. */
static uint64_t resolution_of_view(const struct timeline *whole, const struct timeline_view *view)
{
    uint64_t length = view->time.end - view->time.start;
    uint64_t resolution = length / view->pixels;
    uint64_t most = cost_of_view(whole, view, length) + MOST_SPANS_READ;

    while (resolution < length && cost_of_view(whole, view, resolution) > most)
        resolution = merged_spans_next_resolution(resolution);
    return resolution;
}

bool timeline_zoom(const struct timeline *whole, const struct timeline_view *view,
                   struct timeline *part, struct error *error)
{
    part->frames.resolution = part->notes.resolution = part->states.resolution =
        resolution_of_view(whole, view);
    vector_each(track, &whole->tracks)
        track_of(part, track->thread);

    for (size_t index = 0; index < part->tracks.count * TIMELINE_LANES; index++) {
        if (!is_in_view(view, index / TIMELINE_LANES))
            continue;

        size_t lane = index % TIMELINE_LANES;
        merged_span_list *spans = &part->tracks.items[index / TIMELINE_LANES].lanes[lane];
        struct lane_range range = range_of(part, lane);
        struct span_query query = {view->time.start, view->time.end, range.budget->resolution};
        if (!span_store_read(whole->store, index, &query, spans, error))
            return false;

        range.budget->used += spans->count;
        if (range.budget->used > range.limit)
            make_room(part, range);
    }
    return true;
}

void timeline_free_tracks(struct timeline *timeline)
{
    vector_each(track, &timeline->tracks) {
        for (size_t lane = 0; lane < TIMELINE_LANES; lane++)
            merged_spans_free(&track->lanes[lane]);
    }
    span_store_close(timeline->store);
    vector_free(&timeline->tracks);
    map_free(&timeline->indexes);
    map_free(&timeline->left_out);
}
