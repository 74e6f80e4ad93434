#include "capture/long_calls.h"

#include "model/event_queue.h"

/* Skips that cannot be merged are passed on once there are this many. */
#define MOST_WAITING 256

struct young_call {
    size_t index; /* of its enter, among the waiting events */
    uint64_t start;
};

struct sifted_track {
    VECTOR(struct queued_event) waiting; /* the young calls' enters, with ticks and skips between */
    VECTOR(struct young_call) young;     /* the innermost open calls, outermost first */
    uint64_t time;
    uint64_t own_time; /* so far, that went to the recording itself */
};

struct long_calls {
    struct sink sink;
    struct sink *output;
    const struct catalog *catalog;
    uint64_t min_time;
    VECTOR(struct sifted_track) tracks;
    struct batcher batcher;
};

/* Passes on so many of the young calls, and all that comes before the next. */
static void release(struct sifted_track *track, size_t calls, struct batcher *output)
{
    size_t end =
        calls < track->young.count ? track->young.items[calls].index : track->waiting.count;

    for (size_t i = 0; i < end; i++) {
        struct queued_event *held = &track->waiting.items[i];

        batcher_add_detailed(output, held->event.kind, held->event.id, held->event.time,
                             held->detail);
        free(held->detail);
    }

    vector_drop_leading(&track->waiting, end);
    vector_drop_leading(&track->young, calls);
    vector_each(call, &track->young)
        call->index -= end;
}

/* Counts from the newest. Null if there is none of this kind there. */
static struct event *waiting_at(const struct sifted_track *track, size_t back, unsigned kind)
{
    size_t count = track->waiting.count;
    struct event *event = back < count ? &track->waiting.items[count - 1 - back].event : NULL;

    return event && event->kind == kind ? event : NULL;
}

/* When the probe did its bookkeeping does not matter, so two ticks and two such skips make one. */
static bool merge_bookkeeping(struct sifted_track *track, uint64_t time)
{
    struct event *later = waiting_at(track, 0, EVENT_TICK);
    struct event *skip = waiting_at(track, 1, EVENT_SKIP);
    struct event *earlier = waiting_at(track, 2, EVENT_TICK);
    if (!later || !skip || !earlier || skip->id != SKIP_BOOKKEEPING ||
        earlier->id > UINT32_MAX - later->id)
        return false;

    earlier->time += later->time - skip->time;
    earlier->id += later->id;
    skip->time = time;
    track->waiting.count--;
    return true;
}

/* For a tick or a skip. */
static void hold(struct sifted_track *track, struct event event)
{
    struct event *last = waiting_at(track, 0, EVENT_TICK);

    if (event.kind == EVENT_TICK && last && last->id <= UINT32_MAX - event.id) {
        last->time = event.time;
        last->id += event.id;
    } else if (event.kind != EVENT_SKIP || event.id != SKIP_BOOKKEEPING ||
               !merge_bookkeeping(track, event.time)) {
        vector_push(&track->waiting, (struct queued_event){event});
    }
}

static struct event as_tick(const struct event *event)
{
    return (struct event){event->time, event_probes(event), EVENT_TICK};
}

static void drop_innermost(struct sifted_track *track, const struct event *end)
{
    size_t index = track->young.items[--track->young.count].index;
    size_t count = track->waiting.count;
    struct queued_event *events = track->waiting.items;

    /* Holding them anew writes no further than it has read. */
    free(events[index].detail);
    track->waiting.count = index;
    hold(track, as_tick(&events[index].event));
    for (size_t i = index + 1; i < count; i++)
        hold(track, events[i].event);
    hold(track, as_tick(end));
}

static void take_event(struct long_calls *calls, struct sifted_track *track,
                       const struct event *event, const struct detail *detail)
{
    if (event_skips_own_time(event))
        track->own_time += event->time - track->time;
    track->time = event->time;

    uint64_t clock = event->time - track->own_time;
    size_t grown = 0;
    while (grown < track->young.count && clock - track->young.items[grown].start >= calls->min_time)
        grown++;
    if (grown || (!track->young.count && track->waiting.count > MOST_WAITING))
        release(track, grown, &calls->batcher);

    if (event->kind == EVENT_ENTER) {
        vector_push(&track->young, (struct young_call){track->waiting.count, clock});
        vector_push(&track->waiting, (struct queued_event){*event, detail_copy(detail)});
    } else if (track->young.count && (event->kind == EVENT_LEAVE || event->kind == EVENT_UNWIND)) {
        drop_innermost(track, event);
    } else if (event->kind == EVENT_TICK || event->kind == EVENT_SKIP) {
        hold(track, *event);
    } else {
        /* A call that holds a mark is worth seeing, and one that goes out of sight may be long. */
        release(track, track->young.count, &calls->batcher);
        batcher_add_detailed(&calls->batcher, event->kind, event->id, event->time, detail);
    }
}

static void free_track(struct sifted_track *track)
{
    vector_each(held, &track->waiting)
        free(held->detail);
    vector_free(&track->waiting);
    vector_free(&track->young);
    *track = (struct sifted_track){0};
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct long_calls *calls = CONTAINER_OF(sink, struct long_calls, sink);
    if (!track_type_times_calls(catalog_type_of(calls->catalog, batch->track)))
        return calls->output->take(calls->output, batch, error);

    struct sifted_track *track = vector_reach(&calls->tracks, batch->track);
    batcher_begin(&calls->batcher, calls->output, batch->track, 0);
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++)
        take_event(calls, track, event, event_detail(batch, event));

    if (batch->ends_track) {
        release(track, track->young.count, &calls->batcher);
        free_track(track);
    }
    return batcher_finish(&calls->batcher, batch->ends_track, error);
}

struct long_calls *long_calls_create(struct catalog *catalog, uint64_t min_time,
                                     struct sink *output)
{
    struct long_calls *calls = memory_new(struct long_calls);

    calls->sink.take = take_batch;
    calls->output = output;
    calls->catalog = catalog;
    calls->min_time = min_time;
    diagnostics_warn(diagnostics_of(catalog), "short-calls-dropped",
                     "calls shorter than {nanoseconds:time} were not kept, so counts lack them, "
                     "and their time goes to their callers",
                     min_time);
    return calls;
}

struct sink *long_calls_sink(struct long_calls *calls)
{
    return &calls->sink;
}

bool long_calls_flush(struct long_calls *calls, struct error *error)
{
    for (uint32_t index = 0; calls && index < calls->tracks.count; index++) {
        batcher_begin(&calls->batcher, calls->output, index, 0);
        release(&calls->tracks.items[index], 0, &calls->batcher);
        if (!batcher_finish(&calls->batcher, false, error))
            return false;
    }
    return true;
}

void long_calls_free(struct long_calls *calls)
{
    if (!calls)
        return;

    vector_each(track, &calls->tracks)
        free_track(track);
    vector_free(&calls->tracks);
    free(calls);
}
