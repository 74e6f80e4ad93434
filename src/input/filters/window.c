#include "base/map.h"
#include "file/reader.h"
#include "input/filters/filter.h"
#include "model/stage.h"
#include "symbols/names.h"

#include <inttypes.h>
#include <stdio.h>

/* In order, and apart. */
typedef VECTOR(struct time_range) range_list;

struct thread_window {
    const range_list *ranges; /* null until the thread is first met */
    size_t next;              /* the range that it is in, or comes to next */
    bool is_inside;
    id_list stack;
};

struct window {
    struct stage stage;
    const struct filter *filter;
    VECTOR(struct thread_window) threads;
    VECTOR(range_list *) lists;
    struct map lists_by_pid;
};

static const range_list no_ranges;

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->start,
                   ((const struct time_range *)right)->start);
}

static void add_clipped(range_list *ranges, struct time_range range, struct time_range limit)
{
    range.start = MAX(range.start, limit.start);
    range.end = limit.end ? MIN(range.end, limit.end) : range.end;
    if (range.start < range.end)
        vector_push(ranges, range);
}

static range_list choose_ranges(const struct filter *filter, const struct catalog *catalog,
                                uint64_t pid)
{
    range_list ranges = {0};

    if (!filter->phases.count)
        add_clipped(&ranges, (struct time_range){0, UINT64_MAX}, filter->time);
    vector_each(phase, &catalog->phases) {
        if (phase->pid == pid && name_matches_any(&filter->phases, phase->name))
            add_clipped(&ranges, (struct time_range){phase->start, phase->end}, filter->time);
    }

    size_t kept = 0;
    vector_sort(&ranges, compare_starts);
    vector_each(range, &ranges) {
        if (kept && range->start <= ranges.items[kept - 1].end)
            ranges.items[kept - 1].end = MAX(ranges.items[kept - 1].end, range->end);
        else
            ranges.items[kept++] = *range;
    }
    ranges.count = kept;
    return ranges;
}

static bool thread_matches(const char *pattern, const struct thread *thread)
{
    char id[24];

    snprintf(id, sizeof(id), "%" PRIu64, thread->tid);
    return strcmp(pattern, id) == 0 || (thread->name && name_matches(pattern, thread->name));
}

static const range_list *ranges_of(struct window *window, const struct catalog *catalog,
                                   uint32_t track)
{
    const struct thread *thread = catalog_thread_of(catalog, track);
    bool is_wanted = !window->filter->threads.count;
    vector_each(pattern, &window->filter->threads)
        is_wanted = is_wanted || thread_matches(*pattern, thread);
    if (!is_wanted)
        return &no_ranges;

    range_list *ranges = map_get_pointer(&window->lists_by_pid, thread->pid);
    if (!ranges) {
        ranges = memory_new(range_list);
        *ranges = choose_ranges(window->filter, catalog, thread->pid);
        vector_push(&window->lists, ranges);
        map_put(&window->lists_by_pid, thread->pid, (uintptr_t)ranges);
    }
    return ranges;
}

/* The index of the first range that ends after a time. */
static size_t first_range_after(const range_list *ranges, uint64_t time)
{
    return vector_count_leading(each, ranges, each->end <= time);
}

static bool wants_chunk(void *context, uint32_t track, uint64_t start, uint64_t end)
{
    struct window *window = context;
    const range_list *ranges = ranges_of(window, window->stage.stream.catalog, track);
    size_t index = first_range_after(ranges, start);

    return index < ranges->count && ranges->items[index].start <= end;
}

/* Opens and closes the window at each boundary up to this event. */
static void cross_boundaries(struct thread_window *thread, const struct event *event,
                             struct batcher *output)
{
    for (; thread->next < thread->ranges->count; thread->next++) {
        struct time_range range = thread->ranges->items[thread->next];
        if (event->time < range.start)
            return;

        if (!thread->is_inside) {
            vector_each(function, &thread->stack)
                batcher_add(output, EVENT_PUSH, *function, range.start);
        }
        thread->is_inside = event->time < range.end;
        if (thread->is_inside)
            return;

        if (event->kind == EVENT_SKIP)
            batcher_add(output, EVENT_SKIP, event->id, range.end);
        for (size_t i = 0; i < thread->stack.count; i++)
            batcher_add(output, EVENT_POP, 0, range.end);
    }
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct window *window = CONTAINER_OF(stage, struct window, stage);
    struct thread_window *thread = vector_reach(&window->threads, batch->track);
    if (!thread->ranges)
        thread->ranges = ranges_of(window, stage->stream.catalog, batch->track);

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        cross_boundaries(thread, event, &stage->batcher);
        if (thread->is_inside)
            batcher_forward(&stage->batcher, batch, event);

        if (event_pushes(event->kind))
            vector_push(&thread->stack, event->id);
        thread->stack.count -= event_pops(event->kind);
    }

    if (batch->ends_track)
        vector_free(&thread->stack);
}

static void free_window(struct stage *stage)
{
    struct window *window = CONTAINER_OF(stage, struct window, stage);

    vector_each(thread, &window->threads)
        vector_free(&thread->stack);
    vector_each(list, &window->lists) {
        vector_free(*list);
        free(*list);
    }
    vector_free(&window->threads);
    vector_free(&window->lists);
    map_free(&window->lists_by_pid);
    free(window);
}

struct stream *filter_window(const struct filter *filter, struct stream *inner)
{
    struct window *window = memory_new(struct window);

    window->filter = filter;
    window->stage.rewrite = rewrite;
    window->stage.free = free_window;
    struct stream *stream = stage_wrap(&window->stage, inner);
    if (reader_is(inner))
        reader_select(inner, wants_chunk, window);
    return stream;
}
