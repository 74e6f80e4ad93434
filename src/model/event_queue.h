/* Events that are kept after their batch has gone, with their details. All zero is an empty one. */
#ifndef MODEL_EVENT_QUEUE_H
#define MODEL_EVENT_QUEUE_H

#include "model/batcher.h"

struct queued_event {
    struct event event;
    struct detail *detail; /* its own, or null */
};

struct event_queue {
    VECTOR(struct queued_event) events;
    size_t next; /* those before it have been taken */
};

static inline size_t event_queue_count(const struct event_queue *queue)
{
    return queue->events.count - queue->next;
}

/* Counts from the oldest. Valid until the queue next grows. */
static inline struct queued_event *event_queue_at(const struct event_queue *queue, size_t index)
{
    return &queue->events.items[queue->next + index];
}

static inline void event_queue_drop(struct event_queue *queue)
{
    free(queue->events.items[queue->next++].detail);
}

/* Copies the detail, which may be null. */
void event_queue_add(struct event_queue *queue, struct event event, const struct detail *detail);
void event_queue_add_batch(struct event_queue *queue, const struct batch *batch);

/* Takes the oldest, and adds it to a batcher. */
void event_queue_forward(struct event_queue *queue, struct batcher *output);

void event_queue_free(struct event_queue *queue);

#endif
