/*
 * Events go to one or more branches, each with its own ranges of time and its own later filters.
 * The first is the whole, and each other is one phase. A branch costs nothing while it is closed.
 */
#include "base/string_map.h"
#include "file/reader.h"
#include "input/filters/filter.h"
#include "model/stage.h"
#include "model/wait.h"
#include "symbols/names.h"

#include <inttypes.h>
#include <stdio.h>

struct branch {
    struct window *window;
    char *phase;          /* null for the whole */
    struct stream source; /* what its filters take for their inner stream */
    struct stream *filters;
    struct sink *input; /* of those */
    struct sink output;
    struct batcher batcher;
};

/* Where a branch opens or closes. */
struct boundary {
    uint64_t time;
    uint32_t branch;
    bool closes;
};

/* In order. Each branch's own open and close by turns. */
typedef VECTOR(struct boundary) boundary_list;

/* What the threads of one process are cut by. */
struct process_window {
    boundary_list boundaries;
    boundary_list of_whole;
};

struct track_window {
    const boundary_list *boundaries; /* null until the track is first met */
    size_t next;
    id_list open; /* branches */
    id_list stack;
    bool has_begun;
};

struct window {
    struct stage stage;
    const struct filter *filter;

    VECTOR(struct branch *) branches;
    struct string_map branches_by_phase;
    VECTOR(struct track_window) tracks;
    struct map processes; /* by pid */
};

/* Stepping a branch's filters only connects them, for the window to push its batches through. */
static enum step connect_source(struct stream *source, struct sink *sink, struct error *error)
{
    (void)error;
    CONTAINER_OF(source, struct branch, source)->input = sink;
    return STEP_IDLE;
}

static void close_source(struct stream *source)
{
    (void)source;
}

static bool name_phase(struct sink *sink, const struct batch *batch, struct error *error)
{
    const struct branch *branch = CONTAINER_OF(sink, struct branch, output);
    struct sink *output = branch->window->stage.output;
    struct batch named = *batch;

    named.phase = branch->phase;
    return output->take(output, &named, error);
}

static uint32_t add_branch(struct window *window, const char *phase)
{
    struct branch *branch = memory_new(struct branch);

    branch->window = window;
    branch->phase = text_copy(phase);
    branch->source = (struct stream){window->stage.stream.catalog, .step = connect_source,
                                     .close = close_source, .choice = window->stage.stream.choice};
    branch->output.take = name_phase;
    branch->filters = filter_calls(window->filter, &branch->source);
    branch->filters->step(branch->filters, &branch->output, NULL);
    return (uint32_t)vector_push(&window->branches, branch);
}

static void add_range(boundary_list *list, uint32_t branch, struct time_range range,
                      struct time_range limit)
{
    range.start = MAX(range.start, limit.start);
    range.end = limit.end ? MIN(range.end, limit.end) : range.end;
    if (range.start < range.end) {
        vector_push(list, (struct boundary){range.start, branch, false});
        vector_push(list, (struct boundary){range.end, branch, true});
    }
}

/* Opening comes first, so that ranges which touch are joined. */
static int compare_boundaries(const void *left, const void *right)
{
    const struct boundary *a = left;
    const struct boundary *b = right;

    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->closes, b->closes);
}

/* Keeps the outermost boundaries of each branch's ranges, which may overlap. */
static void join_ranges(struct process_window *process, boundary_list *all)
{
    AUTO_FREE id_list depths = {0}; /* by branch */

    vector_sort(all, compare_boundaries);
    vector_each(boundary, all) {
        uint32_t *depth = vector_reach(&depths, boundary->branch);
        if (boundary->closes ? --*depth : (*depth)++)
            continue;

        vector_push(&process->boundaries, *boundary);
        if (!boundary->branch)
            vector_push(&process->of_whole, *boundary);
    }
}

static struct process_window *make_process(struct window *window, uint64_t pid)
{
    const struct filter *filter = window->filter;
    struct process_window *process = memory_new(struct process_window);
    AUTO_FREE boundary_list all = {0};
    bool keeps_only_phases = filter->phases.count || filter->run;

    if (!keeps_only_phases)
        add_range(&all, 0, (struct time_range){0, UINT64_MAX}, filter->time);
    vector_each(phase, &window->stage.stream.catalog->phases) {
        struct time_range range = {phase->start, phase->end};
        if (phase->pid != pid || !filter_keeps_phase(filter, phase->name))
            continue;

        if (keeps_only_phases)
            add_range(&all, 0, range, filter->time);
        if (filter->copies_phases) {
            uint64_t *branch = string_map_at(&window->branches_by_phase, phase->name);
            *branch = *branch ? *branch : add_branch(window, phase->name);
            add_range(&all, (uint32_t)*branch, range, filter->time);
        }
    }

    join_ranges(process, &all);
    return process;
}

static bool thread_matches(const char *pattern, const struct thread *thread)
{
    char id[24];

    snprintf(id, sizeof(id), "%" PRIu64, thread->tid);
    return strcmp(pattern, id) == 0 || (thread->name && name_matches(pattern, thread->name));
}

static const struct process_window *process_of(struct window *window, uint32_t track)
{
    static const struct process_window never;
    const struct thread *thread = catalog_thread_of(window->stage.stream.catalog, track);
    bool is_wanted = !window->filter->threads.count;

    vector_each(pattern, &window->filter->threads)
        is_wanted = is_wanted || thread_matches(*pattern, thread);
    if (!is_wanted)
        return &never;

    if (!map_get(&window->processes, thread->pid))
        map_put(&window->processes, thread->pid, (uintptr_t)make_process(window, thread->pid));
    return map_get_pointer(&window->processes, thread->pid);
}

/* The phases lie within the whole. */
static bool wants_chunk(void *context, uint32_t track, uint64_t start, uint64_t end)
{
    const boundary_list *whole = &process_of(context, track)->of_whole;
    size_t next = vector_count_leading(each, whole, each->time <= start);

    return next < whole->count && (whole->items[next].closes || whole->items[next].time <= end);
}

static struct batcher *batcher_of(const struct window *window, uint32_t branch)
{
    return &window->branches.items[branch]->batcher;
}

static void begin_batch(const struct window *window, uint32_t branch, const struct batch *batch)
{
    batcher_begin(batcher_of(window, branch), window->branches.items[branch]->input, batch->track,
                  batch->watermark);
}

/* The part of a state that lies before `time`. */
static void cut_state(struct batcher *output, const struct batch *batch, const struct event *event,
                      uint64_t time)
{
    struct wait_copy part;

    wait_copy(&part, wait_of(batch, event));
    if (time < event->time)
        part.values[WAIT_FLAGS] |= WAIT_GOES_ON;
    batcher_add_detailed(output, EVENT_STATE, event->id, time,
                         event->id == STATE_RUNNING ? NULL : &part.detail);
}

/* Opens or closes a branch, before this event. The whole's batcher stays begun either way. */
static bool cross_boundary(const struct window *window, struct track_window *track,
                           const struct batch *batch, const struct event *event,
                           struct error *error)
{
    struct boundary boundary = track->boundaries->items[track->next++];
    struct batcher *output = batcher_of(window, boundary.branch);

    if (!boundary.closes) {
        if (boundary.branch)
            begin_batch(window, boundary.branch, batch);
        vector_push(&track->open, boundary.branch);
        if (catalog_type_of(window->stage.stream.catalog, batch->track)->kind == TRACK_STATES &&
            track->has_begun)
            batcher_add(output, EVENT_SKIP, SKIP_BOOKKEEPING, boundary.time);
        vector_each(function, &track->stack)
            batcher_add(output, EVENT_PUSH, *function, boundary.time);
        return true;
    }

    if (event->kind == EVENT_SKIP)
        batcher_add(output, EVENT_SKIP, event->id, boundary.time);
    if (event->kind == EVENT_STATE && track->has_begun)
        cut_state(output, batch, event, boundary.time);
    for (size_t i = 0; i < track->stack.count; i++)
        batcher_add(output, EVENT_POP, 0, boundary.time);
    vector_each(branch, &track->open) {
        if (*branch == boundary.branch)
            *branch = track->open.items[--track->open.count];
    }
    return !boundary.branch || batcher_finish(output, false, error);
}

/* For events that have no boundary among them. */
static void forward_events(const struct window *window, struct track_window *track,
                           const struct batch *batch, const struct event *first,
                           const struct event *end)
{
    vector_each(branch, &track->open) {
        struct batcher *output = batcher_of(window, *branch);
        for (const struct event *event = first; event < end; event++)
            batcher_forward(output, batch, event);
    }

    for (const struct event *event = first; event < end; event++) {
        if (event_pushes(event->kind))
            vector_push(&track->stack, event->id);
        track->stack.count -= event_pops(event->kind);
    }
    track->has_begun |= first < end;
}

static bool take_events(const struct window *window, struct track_window *track,
                        const struct batch *batch, struct error *error)
{
    const boundary_list *boundaries = track->boundaries;
    const struct event *end = batch->events + batch->count;
    const struct event *first = batch->events;

    while (first < end && track->next < boundaries->count &&
           boundaries->items[track->next].time <= end[-1].time) {
        const struct event *after = first;
        while (after->time < boundaries->items[track->next].time)
            after++;

        forward_events(window, track, batch, first, after);
        if (!cross_boundary(window, track, batch, after, error))
            return false;
        first = after;
    }
    forward_events(window, track, batch, first, end);
    return true;
}

/* The filters of a branch that has closed may still hold some of its events. */
static bool end_track(const struct window *window, const struct batch *batch, struct error *error)
{
    for (uint32_t branch = 1; branch < window->branches.count; branch++) {
        begin_batch(window, branch, batch);
        if (!batcher_finish(batcher_of(window, branch), true, error))
            return false;
    }
    return true;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct window *window = CONTAINER_OF(sink, struct window, stage.sink);
    struct track_window *track = vector_reach(&window->tracks, batch->track);
    if (!track->boundaries)
        track->boundaries = &process_of(window, batch->track)->boundaries;

    begin_batch(window, 0, batch);
    vector_each(branch, &track->open)
        begin_batch(window, *branch, batch);

    bool ok = take_events(window, track, batch, error);
    vector_each(branch, &track->open)
        ok = ok && (!*branch || batcher_finish(batcher_of(window, *branch), false, error));
    if (batch->ends_track) {
        ok = ok && end_track(window, batch, error);
        vector_free(&track->stack);
    }
    return ok && batcher_finish(batcher_of(window, 0), batch->ends_track, error);
}

static void free_window(struct stage *stage)
{
    struct window *window = CONTAINER_OF(stage, struct window, stage);

    vector_each(branch, &window->branches) {
        (*branch)->filters->close((*branch)->filters);
        free((*branch)->phase);
        free(*branch);
    }
    vector_each(track, &window->tracks) {
        vector_free(&track->open);
        vector_free(&track->stack);
    }
    map_each(slot, &window->processes) {
        struct process_window *process = map_get_pointer(&window->processes, slot->key);
        vector_free(&process->boundaries);
        vector_free(&process->of_whole);
        free(process);
    }
    vector_free(&window->branches);
    vector_free(&window->tracks);
    string_map_free(&window->branches_by_phase);
    map_free(&window->processes);
    free(window);
}

struct stream *filter_window(const struct filter *filter, struct stream *inner)
{
    struct window *window = memory_new(struct window);

    window->filter = filter;
    window->stage.sink.take = take_batch;
    window->stage.free = free_window;
    struct stream *stream = stage_wrap(&window->stage, inner);
    add_branch(window, NULL);
    if (reader_is(inner))
        reader_select(inner, wants_chunk, window);
    return stream;
}
