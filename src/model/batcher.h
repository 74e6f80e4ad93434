/* Collects events into batches for a sink. A sink's failure is kept until batcher_finish(). */
#ifndef MODEL_BATCHER_H
#define MODEL_BATCHER_H

#include "base/memory.h"
#include "model/stream.h"

/* Holds the largest detail, twice. */
#define BATCHER_STORE_WORDS (2 * (DETAIL_MOST_VALUES + DETAIL_LONGEST_TEXT / 8 + 1))

struct batcher {
    struct sink *sink;
    uint32_t track;
    uint64_t watermark;
    bool failed;
    struct error error;

    size_t count;
    size_t detail_count;
    size_t store_used;
    struct event events[BATCH_CAPACITY];
    struct detail details[BATCH_CAPACITY];
    uint64_t store[BATCHER_STORE_WORDS];
};

void batcher_begin(struct batcher *batcher, struct sink *sink, uint32_t track, uint64_t watermark);

/* Passes on what has been collected, if anything. */
void batcher_flush(struct batcher *batcher);

/* Passes on the rest. Returns false if the sink has failed since batcher_begin(). */
bool batcher_finish(struct batcher *batcher, bool ends_track, struct error *error);

static inline void batcher_add(struct batcher *batcher, unsigned kind, uint32_t id, uint64_t time)
{
    if (UNLIKELY(batcher->count == BATCH_CAPACITY))
        batcher_flush(batcher);
    batcher->events[batcher->count++] = (struct event){time, id, (uint16_t)kind, 0};
}

/* Copies the detail, which may be null, and cuts it to the limits in detail.h. */
void batcher_add_detailed(struct batcher *batcher, unsigned kind, uint32_t id, uint64_t time,
                          const struct detail *detail);

/* Adds an event of another batch. */
static inline void batcher_forward(struct batcher *batcher, const struct batch *batch,
                                   const struct event *event)
{
    if (event->detail)
        batcher_add_detailed(batcher, event->kind, event->id, event->time,
                             event_detail(batch, event));
    else
        batcher_add(batcher, event->kind, event->id, event->time);
}

#endif
