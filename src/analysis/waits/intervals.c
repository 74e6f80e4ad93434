#include "analysis/waits/intervals.h"

#define MOST_FILES 65536

struct interval_track {
    uint64_t time;
    uint32_t stack;
    bool has_begun;
    bool has_open;
    struct state_interval open; /* the parts so far of a wait that goes on */
};

static bool is_before(const struct state_interval *a, const struct state_interval *b)
{
    return a->end != b->end ? a->end < b->end : a->order < b->order;
}

static void hold(struct state_intervals *intervals, struct state_interval interval)
{
    interval.order = intervals->arrivals++;

    size_t place = vector_push(&intervals->heap, interval);
    struct state_interval *heap = intervals->heap.items;
    for (; place && is_before(&interval, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = interval;
}

static struct state_interval take_earliest(struct state_intervals *intervals)
{
    struct state_interval *heap = intervals->heap.items;
    struct state_interval earliest = heap[0];
    size_t count = --intervals->heap.count;
    size_t place = 0;

    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &heap[count]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[count];
    return earliest;
}

/* Where a window cuts all tracks at once, a waker's interval must still come before the wait. */
static void release_tied(struct state_intervals *intervals, struct state_interval first)
{
    AUTO_FREE VECTOR(struct state_interval) tied = {0};
    AUTO_FREE struct map firsts = {0}; /* from 1 + a track to 1 + its first place among those */
    AUTO_FREE id_list path = {0};

    vector_push(&tied, first);
    while (intervals->heap.count && intervals->heap.items[0].end == first.end)
        vector_push(&tied, take_earliest(intervals));
    for (size_t place = tied.count; place; place--)
        map_put(&firsts, 1 + (uint64_t)tied.items[place - 1].track, place);

    AUTO_FREE bool *is_taken = memory_zeroed(tied.count, sizeof(*is_taken));
    for (uint32_t place = 0; place < tied.count; place++) {
        for (uint64_t next = 1 + place; next && !is_taken[next - 1];
             next = map_get(&firsts, tied.items[next - 1].waker)) {
            is_taken[next - 1] = true;
            vector_push(&path, (uint32_t)next - 1);
        }
        while (path.count)
            intervals->take(intervals->context, &tied.items[path.items[--path.count]]);
    }
}

static void release_until(struct state_intervals *intervals, uint64_t last)
{
    while (intervals->heap.count && intervals->heap.items[0].end <= last) {
        struct state_interval interval = take_earliest(intervals);

        if (intervals->heap.count && intervals->heap.items[0].end == interval.end)
            release_tied(intervals, interval);
        else
            intervals->take(intervals->context, &interval);
    }
}

static uint32_t reach_frame(struct state_intervals *intervals, uint32_t caller, uint32_t function)
{
    return (uint32_t)map_index(&intervals->callees, (uint64_t)caller << 32 | function,
                               &intervals->frames, (struct wait_frame){function, caller});
}

static uint32_t reach_file(struct state_intervals *intervals, const char *name)
{
    if (!name || intervals->files.entries.count >= MOST_FILES)
        return 0;

    uint64_t *file = string_map_at(&intervals->files, name);
    if (!*file)
        *file = intervals->files.entries.count;
    return (uint32_t)*file;
}

static void close_open(struct state_intervals *intervals, struct interval_track *track)
{
    if (track->has_open && track->open.end > track->open.start)
        hold(intervals, track->open);
    track->has_open = false;
}

static void take_state(struct state_intervals *intervals, const struct batch *batch,
                       const struct event *event)
{
    struct interval_track *track = &intervals->tracks.items[batch->track];
    const struct detail *detail = detail_as(event_detail(batch, event), DETAIL_WAIT);
    struct state_interval *open = &track->open;

    if (open->state != event->id)
        close_open(intervals, track);
    if (!track->has_open)
        *open = (struct state_interval){track->time, .track = batch->track,
                                        .state = (uint8_t)event->id};
    track->has_open = true;
    open->end = event->time;
    open->flags = (uint8_t)((open->flags & ~WAIT_GOES_ON) | detail_value(detail, WAIT_FLAGS));

    if (event->id != STATE_RUNNING &&
        (!open->stack || !intervals_lack_stack(intervals, track->stack)))
        open->stack = track->stack;
    if (detail) {
        if (detail_value(detail, WAIT_FUTEX))
            open->futex = detail_value(detail, WAIT_FUTEX);
        if (detail->text)
            open->file = reach_file(intervals, detail->text);
        open->waker = (uint32_t)detail_value(detail, WAIT_WAKER);
        open->waker_stack = 0;
        for (size_t i = WAIT_WAKER_STACK; i < detail->value_count; i++)
            open->waker_stack =
                reach_frame(intervals, open->waker_stack, (uint32_t)detail->values[i]);
    }
    if (!(open->flags & WAIT_GOES_ON))
        close_open(intervals, track);
}

static void take_event(struct state_intervals *intervals, const struct batch *batch,
                       const struct event *event)
{
    struct interval_track *track = &intervals->tracks.items[batch->track];

    if (track->has_begun && event->kind == EVENT_STATE) {
        take_state(intervals, batch, event);
    } else if (!track->has_begun || event->time > track->time) {
        bool is_unknown =
            track->has_begun && event->kind == EVENT_SKIP && event->id != SKIP_BOOKKEEPING;

        close_open(intervals, track);
        hold(intervals,
             (struct state_interval){track->time, event->time, .track = batch->track,
                                     .state = is_unknown ? INTERVAL_UNKNOWN : INTERVAL_LEFT_OUT});
    }

    if (event_pushes(event->kind))
        track->stack = reach_frame(intervals, track->stack, event->id);
    else if (event_pops(event->kind))
        track->stack = intervals->frames.items[track->stack].caller;
    track->has_begun = true;
    track->time = event->time;
}

static void end_track(struct state_intervals *intervals, uint32_t id)
{
    struct interval_track *track = &intervals->tracks.items[id];

    close_open(intervals, track);
    if (track->has_begun)
        hold(intervals,
             (struct state_interval){track->time, track->time, .track = id, .state = INTERVAL_END});
    *track = (struct interval_track){0};
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct state_intervals *intervals = CONTAINER_OF(sink, struct state_intervals, sink);
    uint64_t watermark = MAX(batch->watermark, batch->own_watermark);
    (void)error;

    if (catalog_type_of(intervals->catalog, batch->track)->kind != TRACK_STATES || batch->phase)
        return true;

    vector_reach(&intervals->tracks, batch->track);
    for (size_t i = 0; i < batch->count; i++)
        take_event(intervals, batch, &batch->events[i]);
    if (batch->ends_track)
        end_track(intervals, batch->track);
    if (watermark)
        release_until(intervals, watermark - 1);
    return true;
}

void intervals_start(struct state_intervals *intervals, const struct catalog *catalog,
                     void (*take)(void *context, const struct state_interval *interval),
                     void *context)
{
    *intervals = (struct state_intervals){{.take = take_batch}, catalog, take, context};
    vector_push(&intervals->frames, (struct wait_frame){0});
}

void intervals_finish(struct state_intervals *intervals)
{
    for (uint32_t track = 0; track < intervals->tracks.count; track++)
        end_track(intervals, track);
    release_until(intervals, UINT64_MAX);
    vector_free(&intervals->heap);
}

const char *intervals_syscall(const struct state_intervals *intervals, uint32_t stack)
{
    uint32_t top = intervals->frames.items[stack].function;

    return stack && catalog_is_syscall(intervals->catalog, top)
               ? intervals->catalog->functions.items[top].name
               : NULL;
}

bool intervals_lack_stack(const struct state_intervals *intervals, uint32_t stack)
{
    const struct wait_frame *top = &intervals->frames.items[stack];
    if (!stack || top->caller)
        return !stack;

    const char *name = intervals->catalog->functions.items[top->function].name;
    return name && strcmp(name, STACK_UNKNOWN) == 0;
}

void intervals_free(struct state_intervals *intervals)
{
    vector_free(&intervals->frames);
    string_map_free(&intervals->files);
    map_free(&intervals->callees);
    vector_free(&intervals->tracks);
    vector_free(&intervals->heap);
}
