#include "model/event_queue.h"

void event_queue_add(struct event_queue *queue, struct event event, const struct detail *detail)
{
    if (queue->next > queue->events.count / 2) {
        vector_drop_leading(&queue->events, queue->next);
        queue->next = 0;
    }
    vector_push(&queue->events, (struct queued_event){event, detail ? detail_copy(detail) : NULL});
}

void event_queue_add_batch(struct event_queue *queue, const struct batch *batch)
{
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++)
        event_queue_add(queue, *event, event_detail(batch, event));
}

void event_queue_forward(struct event_queue *queue, struct batcher *output)
{
    const struct queued_event *oldest = event_queue_at(queue, 0);

    batcher_add_detailed(output, oldest->event.kind, oldest->event.id, oldest->event.time,
                         oldest->detail);
    event_queue_drop(queue);
}

void event_queue_free(struct event_queue *queue)
{
    while (event_queue_count(queue))
        event_queue_drop(queue);
    vector_free(&queue->events);
    queue->next = 0;
}
