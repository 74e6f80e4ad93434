#include "analysis/timeline/interleave.h"

struct held_event {
    struct event event;
    struct detail *detail; /* a copy, in one allocation; or null */
};

struct queue {
    uint32_t thread;
    size_t next;
    VECTOR(struct held_event) events;
};

struct interleaver {
    struct sink sink;
    void (*take)(void *context, const struct turn *turn);
    void *context;
    VECTOR(struct queue) queues; /* none is empty */
};

static struct detail *copy_detail(const struct detail *detail)
{
    if (!detail)
        return NULL;

    size_t values_size = detail->value_count * sizeof(uint64_t);
    size_t text_size = detail->text ? strlen(detail->text) + 1 : 0;
    struct detail *copy = memory_zeroed(1, sizeof(*copy) + values_size + text_size);
    char *store = (char *)(copy + 1);

    copy->value_count = detail->value_count;
    if (values_size)
        copy->values = memcpy(store, detail->values, values_size);
    if (text_size)
        copy->text = memcpy(store + values_size, detail->text, text_size);
    return copy;
}

static struct queue *queue_of(struct interleaver *interleaver, uint32_t thread)
{
    vector_each(queue, &interleaver->queues) {
        if (queue->thread == thread)
            return queue;
    }
    vector_push(&interleaver->queues, (struct queue){.thread = thread});
    return vector_last(&interleaver->queues);
}

static uint64_t next_time(const struct queue *queue)
{
    return queue->events.items[queue->next].event.time;
}

static bool only_passes_time(const struct held_event *held)
{
    return !held->detail &&
           (held->event.kind == EVENT_TICK ||
            (held->event.kind == EVENT_SKIP && held->event.id == SKIP_BOOKKEEPING));
}

/* If the next thing to happen is a return, takes it. */
static struct held_event *take_return(struct queue *queue)
{
    size_t next = queue->next;

    while (next < queue->events.count && only_passes_time(&queue->events.items[next]))
        next++;
    if (next == queue->events.count || queue->events.items[next].event.kind != EVENT_LEAVE)
        return NULL;

    queue->next = next + 1;
    return &queue->events.items[next];
}

static void take_turn(struct interleaver *interleaver, struct queue *queue)
{
    struct held_event *held = &queue->events.items[queue->next++];
    struct held_event *end = held->event.kind == EVENT_ENTER ? take_return(queue) : NULL;
    struct turn turn = {queue->thread, &held->event, held->detail, end ? &end->event : NULL,
                        end ? end->detail : NULL};

    interleaver->take(interleaver->context, &turn);

    free(held->detail);
    if (end)
        free(end->detail);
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
        if (earliest->next == earliest->events.count) {
            vector_free(&earliest->events);
            vector_remove(&interleaver->queues, (size_t)(earliest - interleaver->queues.items));
        }
    }
}

static void hold_batch(struct queue *queue, const struct batch *batch)
{
    if (queue->next > queue->events.count / 2) {
        vector_drop_leading(&queue->events, queue->next);
        queue->next = 0;
    }

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        struct held_event held = {*event, copy_detail(event_detail(batch, event))};
        vector_push(&queue->events, held);
    }
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct interleaver *interleaver = CONTAINER_OF(sink, struct interleaver, sink);
    (void)error;

    if (batch->count)
        hold_batch(queue_of(interleaver, batch->thread), batch);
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
