#include "analysis/timeline/interleave.h"

#include "model/event_queue.h"

struct queue {
    uint32_t track;
    struct event_queue events;
};

struct interleaver {
    struct sink sink;
    void (*take)(void *context, const struct turn *turn);
    void *context;
    VECTOR(struct queue) queues; /* none is empty */
};

static struct queue *queue_of(struct interleaver *interleaver, uint32_t track)
{
    vector_each(queue, &interleaver->queues) {
        if (queue->track == track)
            return queue;
    }
    vector_push(&interleaver->queues, (struct queue){.track = track});
    return vector_last(&interleaver->queues);
}

static uint64_t next_time(const struct queue *queue)
{
    return event_queue_at(&queue->events, 0)->event.time;
}

static bool only_passes_time(const struct queued_event *held)
{
    return !held->detail &&
           (held->event.kind == EVENT_TICK ||
            (held->event.kind == EVENT_SKIP && held->event.id == SKIP_BOOKKEEPING));
}

/* If the first event is a call, and the next thing to happen is its return: where that is. */
static size_t find_return(const struct event_queue *events)
{
    size_t next = 1;
    if (event_queue_at(events, 0)->event.kind != EVENT_ENTER)
        return 0;

    while (next < event_queue_count(events) && only_passes_time(event_queue_at(events, next)))
        next++;
    return next < event_queue_count(events) &&
                   event_queue_at(events, next)->event.kind == EVENT_LEAVE
               ? next
               : 0;
}

static void take_turn(struct interleaver *interleaver, struct queue *queue)
{
    size_t last = find_return(&queue->events);
    const struct queued_event *held = event_queue_at(&queue->events, 0);
    const struct queued_event *end = event_queue_at(&queue->events, last);

    interleaver->take(interleaver->context,
                      &(struct turn){queue->track, &held->event, held->detail,
                                     last ? &end->event : NULL, last ? end->detail : NULL});
    for (size_t i = 0; i <= last; i++)
        event_queue_drop(&queue->events);
}

static void release_until(struct interleaver *interleaver, uint64_t last)
{
    while (interleaver->queues.count) {
        struct queue *earliest = interleaver->queues.items;
        vector_each(queue, &interleaver->queues) {
            if (next_time(queue) < next_time(earliest))
                earliest = queue;
        }
        if (next_time(earliest) > last)
            return;

        take_turn(interleaver, earliest);
        if (!event_queue_count(&earliest->events)) {
            event_queue_free(&earliest->events);
            vector_remove(&interleaver->queues, (size_t)(earliest - interleaver->queues.items));
        }
    }
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct interleaver *interleaver = CONTAINER_OF(sink, struct interleaver, sink);
    (void)error;

    if (batch->count)
        event_queue_add_batch(&queue_of(interleaver, batch->track)->events, batch);
    release_until(interleaver, batch->watermark ? batch->watermark - 1 : UINT64_MAX);
    return true;
}

struct interleaver *interleaver_create(void (*take)(void *context, const struct turn *turn),
                                       void *context)
{
    struct interleaver *interleaver = memory_new(struct interleaver);

    *interleaver = (struct interleaver){.sink.take = take_batch, .take = take, .context = context};
    return interleaver;
}

struct sink *interleaver_sink(struct interleaver *interleaver)
{
    return &interleaver->sink;
}

void interleaver_finish(struct interleaver *interleaver)
{
    release_until(interleaver, UINT64_MAX);
    vector_free(&interleaver->queues);
    free(interleaver);
}
