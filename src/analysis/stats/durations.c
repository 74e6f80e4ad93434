#include "analysis/stats/durations.h"

struct timed_frame {
    uint32_t function;
    bool is_call;
    uint64_t start; /* on its track's clock */
};

struct timed_track {
    VECTOR(struct timed_frame) frames;
    uint64_t time;
    uint64_t clock; /* time charged to functions, less the probes' cost, times COST_SCALE */
};

static void end_frame(struct durations *durations, struct timed_track *timed, uint32_t thread,
                      const struct event *event)
{
    const struct timed_frame *frame = &timed->frames.items[--timed->frames.count];
    int64_t length = (int64_t)(timed->clock - frame->start);

    if (frame->is_call && event->kind != EVENT_POP)
        latency_add_call(latencies_reach(&durations->lengths, thread, frame->function), NULL,
                         (uint64_t)MAX(length, 0) / COST_SCALE);
}

/* The totals of system calls come with their histograms. */
static bool hides_lengths(const struct detail *summary)
{
    return detail_value(summary, SUMMARY_TIMED) && !detail_as(summary, DETAIL_LATENCIES);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct durations *durations = CONTAINER_OF(sink, struct durations, sink);
    const struct track *track = &durations->lengths.catalog->tracks.items[batch->track];
    (void)error;
    if (track->type != durations->type || track_type_is_sampled(track->type))
        return true;

    struct timed_track *timed = vector_reach(&durations->tracks, batch->track);
    uint64_t cost = durations->lengths.is_raw ? 0 : track->probe_cost;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind != EVENT_SKIP)
            timed->clock += (event->time - timed->time) * COST_SCALE - event_probes(event) * cost;
        timed->time = event->time;

        if (event_pushes(event->kind))
            vector_push(&timed->frames,
                        (struct timed_frame){event->id, event->kind == EVENT_ENTER, timed->clock});
        else if (event_pops(event->kind))
            end_frame(durations, timed, track->thread, event);
        else if (event->kind == EVENT_SUMMARY)
            durations->lacks_calls |= hides_lengths(event_detail(batch, event));
    }

    if (batch->ends_track)
        vector_free(&timed->frames);
    return true;
}

void durations_start(struct durations *durations, const struct stream *stream, bool is_raw)
{
    const struct track_choice *choice = &stream->choice;

    *durations = (struct durations){
        .sink.take = take_batch,
        .type = choice->adaptive.timed ? choice->adaptive.timed : choice->type,
    };
    latencies_start(&durations->lengths, stream->catalog, is_raw);
}

void durations_finish(struct durations *durations, enum grouping grouping)
{
    if (!durations->type)
        return;

    latencies_add_up(&durations->lengths, grouping);
    if (durations->lacks_calls || track_type_is_sampled(durations->type))
        diagnostics_warn(diagnostics_of(durations->lengths.catalog), "no-percentiles",
                         "percentiles need the length of each call, which samples and totals lack; "
                         "use `sonde record calls`, without --summary");
}

void durations_free(struct durations *durations)
{
    vector_each(timed, &durations->tracks)
        vector_free(&timed->frames);
    vector_free(&durations->tracks);
    latencies_free(&durations->lengths);
}
