/*
 * A call is held back until it has lasted long enough. If it ends sooner, it turns into a tick,
 * so what is held is only ever the open calls, and a tick or a skip between them.
 */
#include "input/filters/filter.h"
#include "model/event_queue.h"
#include "model/stage.h"

struct held_call {
    size_t index; /* of its event, counting all that the track has held */
    uint64_t start;
};

struct thread_calls {
    struct event_queue events;
    size_t released_events;
    VECTOR(struct held_call) calls; /* the innermost open ones, outermost first */
    size_t released_calls;
    uint64_t time;
    uint64_t skipped;
};

struct short_filter {
    struct stage stage;
    uint64_t min_time;
    VECTOR(struct thread_calls) threads;
};

static bool holds_a_call(const struct thread_calls *thread)
{
    return thread->calls.count > thread->released_calls;
}

/* Passes on the calls that started at `latest` or before. */
static void release(struct thread_calls *thread, uint64_t latest, struct batcher *output)
{
    while (holds_a_call(thread) && thread->calls.items[thread->released_calls].start <= latest)
        thread->released_calls++;

    size_t end =
        holds_a_call(thread) ? thread->calls.items[thread->released_calls].index : SIZE_MAX;
    for (; event_queue_count(&thread->events) && thread->released_events < end;
         thread->released_events++)
        event_queue_forward(&thread->events, output);
    if (!holds_a_call(thread))
        thread->calls.count = thread->released_calls = 0;
}

static void hold(struct thread_calls *thread, struct event event)
{
    while (event.kind == EVENT_TICK && event_queue_count(&thread->events)) {
        const struct event *last = &vector_last(&thread->events.events)->event;
        if (last->kind != EVENT_TICK || last->id > UINT32_MAX - event.id)
            break;
        event.id += last->id;
        thread->events.events.count--;
    }
    event_queue_add(&thread->events, event, NULL);
}

static struct event as_tick(const struct event *event)
{
    return (struct event){event->time, event_probes(event), EVENT_TICK, 0};
}

static void take_event(struct thread_calls *thread, uint64_t min_time, const struct batch *batch,
                       const struct event *event, struct batcher *output)
{
    if (event->kind == EVENT_SKIP)
        thread->skipped += event->time - thread->time;
    thread->time = event->time;

    uint64_t clock = event->time - thread->skipped;
    if (clock >= min_time)
        release(thread, clock - min_time, output);

    const struct detail *detail = event_detail(batch, event);
    if (event_pushes(event->kind)) {
        size_t index = thread->released_events + event_queue_count(&thread->events);
        vector_push(&thread->calls, (struct held_call){index, clock});
        event_queue_add(&thread->events, *event, detail);
    } else if (!holds_a_call(thread)) { // NOLINT(bugprone-branch-clone): the order of cases matters
        release(thread, UINT64_MAX, output);
        batcher_forward(output, batch, event);
    } else if (event_pops(event->kind)) {
        size_t index = thread->calls.items[--thread->calls.count].index;
        struct queued_event *start =
            event_queue_at(&thread->events, index - thread->released_events);
        free(start->detail);
        *start = (struct queued_event){as_tick(&start->event)};
        hold(thread, as_tick(event));
    } else if (!detail) {
        hold(thread, *event);
    } else if (event->kind == EVENT_SUMMARY && detail_value(detail, SUMMARY_TIMED) &&
               detail_value(detail, SUMMARY_MAX) < min_time) {
        filter_fold_summary(output, batch, event);
    } else {
        /* A call that holds a mark is worth seeing, however short. */
        release(thread, UINT64_MAX, output);
        batcher_forward(output, batch, event);
    }
}

static void free_thread(struct thread_calls *thread)
{
    event_queue_free(&thread->events);
    vector_free(&thread->calls);
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct short_filter *filter = CONTAINER_OF(stage, struct short_filter, stage);
    struct thread_calls *thread = vector_reach(&filter->threads, batch->track);
    bool is_of_states = catalog_type_of(stage->stream.catalog, batch->track)->kind == TRACK_STATES;

    if (batch->watermark)
        stage->batcher.watermark = MAX(batch->watermark, filter->min_time + 1) - filter->min_time;
    for (size_t i = 0; i < batch->count; i++) {
        if (is_of_states)
            batcher_forward(&stage->batcher, batch, &batch->events[i]);
        else
            take_event(thread, filter->min_time, batch, &batch->events[i], &stage->batcher);
    }

    if (batch->ends_track) {
        release(thread, UINT64_MAX, &stage->batcher);
        free_thread(thread);
    }
}

static void free_filter(struct stage *stage)
{
    struct short_filter *filter = CONTAINER_OF(stage, struct short_filter, stage);

    vector_each(thread, &filter->threads)
        free_thread(thread);
    vector_free(&filter->threads);
    free(filter);
}

struct stream *filter_short_calls(uint64_t min_time, struct stream *inner)
{
    struct short_filter *filter = memory_new(struct short_filter);

    filter->min_time = min_time;
    filter->stage.rewrite = rewrite;
    filter->stage.free = free_filter;
    return stage_wrap(&filter->stage, inner);
}
