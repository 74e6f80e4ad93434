#include "input/outermost.h"

#include "model/stage.h"

struct outermost_track {
    size_t depth;
    uint32_t bottom; /* the function of the outermost frame */
    uint32_t kept;   /* 1 + the counted function whose frame is put back, or 0 */
};

struct outermost {
    struct stage stage;
    VECTOR(struct outermost_track) tracks;
};

static void take_event(struct stage *stage, struct outermost_track *track,
                       const struct batch *batch, const struct event *event)
{
    if (event_pushes(event->kind) && !track->depth++) {
        track->bottom = event->id;
        if (track->kept)
            batcher_add(&stage->batcher, EVENT_POP, 0, event->time);
    }

    batcher_forward(&stage->batcher, batch, event);

    if (event_pops(event->kind) && !--track->depth) {
        if (stage->stream.catalog->functions.items[track->bottom].is_counted)
            track->kept = 1 + track->bottom;
        if (track->kept)
            batcher_add(&stage->batcher, EVENT_PUSH, track->kept - 1, event->time);
    }
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct outermost *outermost = CONTAINER_OF(stage, struct outermost, stage);
    struct outermost_track *track = vector_reach(&outermost->tracks, batch->track);
    bool is_timed = catalog_type_of(stage->stream.catalog, batch->track)->kind == TRACK_CALLS;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (is_timed)
            take_event(stage, track, batch, event);
        else
            batcher_forward(&stage->batcher, batch, event);
    }
}

static void free_outermost(struct stage *stage)
{
    struct outermost *outermost = CONTAINER_OF(stage, struct outermost, stage);

    vector_free(&outermost->tracks);
    free(outermost);
}

struct stream *outermost_keep(struct stream *inner)
{
    struct outermost *outermost = memory_new(struct outermost);

    outermost->stage.rewrite = rewrite;
    outermost->stage.free = free_outermost;
    return stage_wrap(&outermost->stage, inner);
}
