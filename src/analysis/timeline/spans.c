#include "analysis/timeline/spans.h"

#include "analysis/timeline/state_spans.h"

/* After this many periods without a sample, a thread is taken to have stopped running. */
#define IDLE_PERIODS 4

struct span_frame {
    uint32_t function;
    bool is_call;
    bool is_stamped;
    bool has_number;
    uint64_t start;
    uint64_t mark; /* at its start: the chip's stamp, or else the thread's `skipped` or `samples` */
    uint64_t weight_mark;
    uint64_t number;
    uint64_t interrupted;
};

typedef VECTOR(struct span_frame) frame_stack;

struct span_track {
    frame_stack frames;
    uint64_t time;
    uint64_t skipped; /* the time so far that was nobody's */
    bool has_begun;

    frame_stack sampled; /* the stack of the last sample */
    uint64_t sample_time;
    uint64_t samples;
    uint64_t weight;
    uint64_t period;
};

static uint32_t thread_of(const struct spans *spans, uint32_t track)
{
    return spans->catalog->tracks.items[track].thread;
}

static bool is_stamped(const struct detail *detail)
{
    detail = detail_as(detail, DETAIL_INTERRUPT);
    return detail && detail->value_count >= INTERRUPT_VALUES &&
           detail_value(detail, INTERRUPT_STAMP_UNIT) < UNITS;
}

static inline void begin_frame(struct spans *spans, uint32_t track, const struct event *event,
                               const struct detail *detail)
{
    frame_stack *frames = &spans->tracks.items[track].frames;
    const struct track_type *type = catalog_type_of(spans->catalog, track);
    bool is_call = event->kind == EVENT_ENTER;

    if (spans->begin && (is_call || !track_type_is_sampled(type)))
        spans->begin(spans->context,
                     &(struct span){type->kind == TRACK_INTERRUPTS ? SPAN_INTERRUPT : SPAN_CALL,
                                    thread_of(spans, track), event->id, frames->count, event->time,
                                    .detail = detail});

    const struct detail *interrupt = detail_as(detail, DETAIL_INTERRUPT);
    bool has_stamp = is_stamped(detail);
    uint64_t mark =
        has_stamp ? detail_value(detail, INTERRUPT_STAMP) : spans->tracks.items[track].skipped;
    vector_push(frames, (struct span_frame){event->id, is_call, has_stamp, is_call && interrupt,
                                            event->time, mark,
                                            .number = detail_value(interrupt, INTERRUPT_NUMBER)});
}

/* `frame` has just left the stack. */
static void time_interrupt(struct span *span, struct span_frame *frame, const struct detail *detail)
{
    uint64_t stamp = detail_value(detail, INTERRUPT_STAMP);

    span->kind = SPAN_INTERRUPT;
    span->has_number = frame->has_number;
    span->number = frame->number;
    span->is_timed = frame->is_stamped && is_stamped(detail) && stamp >= frame->mark;
    if (!span->is_timed)
        return;

    span->latency = stamp - frame->mark;
    span->latency_unit = (enum unit)detail_value(detail, INTERRUPT_STAMP_UNIT);
    span->interrupted = frame->interrupted;
    if (span->depth)
        frame[-1].interrupted += span->latency;
}

static void end_frame(struct spans *spans, uint32_t track, const struct event *event,
                      const struct detail *detail)
{
    frame_stack *frames = &spans->tracks.items[track].frames;
    struct span_frame *frame = &frames->items[--frames->count];
    const struct track_type *type = catalog_type_of(spans->catalog, track);
    if (track_type_is_sampled(type) && !frame->is_call)
        return;

    struct span span = {
        .kind = SPAN_CALL,
        .thread = thread_of(spans, track),
        .function = frame->function,
        .depth = frames->count,
        .start = frame->start,
        .end = event->time,
        .is_timed = frame->is_call && event->kind != EVENT_POP,
        .latency = event->time - frame->start - (spans->tracks.items[track].skipped - frame->mark),
        .latency_unit = type->clock,
        .detail = detail,
    };
    if (type->kind == TRACK_INTERRUPTS) {
        time_interrupt(&span, frame, detail);
    } else if (detail_as(detail, DETAIL_RESULT)) {
        span.error = detail_value(detail, RESULT_ERROR);
        span.kind = span.error ? SPAN_FAILURE : SPAN_RESULT;
        span.overhead =
            MIN(spans->catalog->tracks.items[track].probe_cost / COST_SCALE, span.latency);
    }
    spans->take(spans->context, &span);
}

static void end_sampled(struct spans *spans, uint32_t track, size_t kept, uint64_t time)
{
    struct span_track *state = &spans->tracks.items[track];

    while (state->sampled.count > kept) {
        const struct span_frame *frame = &state->sampled.items[--state->sampled.count];
        struct span span = {SPAN_SAMPLED,
                            thread_of(spans, track),
                            frame->function,
                            state->sampled.count,
                            frame->start,
                            time,
                            .samples = state->samples - frame->mark,
                            .weight = state->weight - frame->weight_mark};
        spans->take(spans->context, &span);
    }
}

/* A sample that weighs time knows its period. Otherwise it is a moving mean, wary of idleness. */
static uint64_t next_period(const struct track_type *type, const struct span_track *state,
                            uint64_t elapsed, const struct detail *detail)
{
    uint64_t weight = detail_value(detail, SAMPLE_WEIGHT);

    if (weight && type->weight_unit == type->clock)
        return weight;
    if (!state->samples || !elapsed)
        return state->period;
    if (!state->period || elapsed < state->period / IDLE_PERIODS)
        return elapsed;
    return state->period - state->period / 4 + MIN(elapsed, state->period * IDLE_PERIODS) / 4;
}

static void take_sample(struct spans *spans, uint32_t track, uint64_t time,
                        const struct detail *detail)
{
    struct span_track *state = &spans->tracks.items[track];
    uint64_t elapsed = time - state->sample_time;
    bool was_idle = state->period && elapsed / IDLE_PERIODS > state->period;
    size_t kept = 0;

    while (!was_idle && kept < MIN(state->sampled.count, state->frames.count) &&
           state->sampled.items[kept].function == state->frames.items[kept].function)
        kept++;
    end_sampled(spans, track, kept, was_idle ? state->sample_time + state->period : time);

    for (size_t i = kept; i < state->frames.count; i++) {
        struct span_frame frame = {state->frames.items[i].function, .start = time,
                                   .mark = state->samples, .weight_mark = state->weight};
        vector_push(&state->sampled, frame);
        if (spans->begin)
            spans->begin(spans->context, &(struct span){SPAN_SAMPLED, thread_of(spans, track),
                                                        frame.function, i, time});
    }
    state->period = next_period(catalog_type_of(spans->catalog, track), state, elapsed, detail);
    state->sample_time = time;
    state->samples += detail ? detail_value(detail, SAMPLE_COUNT) : 1;
    state->weight += detail ? detail_value(detail, SAMPLE_WEIGHT) : 1;
}

static void take_skip(struct spans *spans, uint32_t track, const struct event *event)
{
    static const enum span_kind kinds[SKIP_REASONS] = {
        [SKIP_WAIT] = SPAN_WAIT,
        [SKIP_PAUSE] = SPAN_PAUSE,
        [SKIP_GAP] = SPAN_GAP,
        [SKIP_PREEMPTED] = SPAN_PREEMPTED,
    };
    struct span_track *state = &spans->tracks.items[track];

    state->skipped += event->time - state->time;
    if (event->id == SKIP_BOOKKEEPING || event->id >= SKIP_SWITCHED_OUT)
        return;

    enum span_kind kind = kinds[event->id];
    end_sampled(spans, track, 0, MIN(state->sample_time + state->period, event->time));
    spans->take(spans->context, &(struct span){kind, thread_of(spans, track), .start = state->time,
                                               .end = event->time});
}

static void end_track(struct spans *spans, uint32_t track)
{
    struct span_track *state = &spans->tracks.items[track];

    end_sampled(spans, track, 0,
                state->sample_time + MIN(state->period, UINT64_MAX - state->sample_time));
    while (state->frames.count)
        end_frame(spans, track, &(struct event){state->time, .kind = EVENT_POP}, NULL);
    vector_free(&state->frames);
    vector_free(&state->sampled);
}

static bool take_states(struct spans *spans, const struct batch *batch, struct error *error)
{
    if (!spans->states)
        spans->states = state_spans_create(spans);

    struct sink *sink = state_spans_sink(spans->states);
    return sink->take(sink, batch, error);
}

static void take_label(struct spans *spans, uint32_t track, uint64_t time,
                       const struct detail *detail)
{
    const struct detail *variable = detail_as(detail, DETAIL_VARIABLE);
    struct span span = {SPAN_MARK, thread_of(spans, track), .start = time, .end = time,
                        .text = detail->text};

    span.number = detail_value(variable, VARIABLE_VALUE);
    span.name_length = strnlen(detail->text, detail_value(variable, VARIABLE_NAME_LENGTH));
    spans->take(spans->context, &span);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct spans *spans = CONTAINER_OF(sink, struct spans, sink);
    struct span_track *state = vector_reach(&spans->tracks, batch->track);

    if (catalog_type_of(spans->catalog, batch->track)->kind == TRACK_STATES)
        return take_states(spans, batch, error);
    if (spans->only && catalog_type_of(spans->catalog, batch->track) != spans->only)
        return true;
    if (!state->has_begun && batch->count) {
        state->time = batch->events[0].time;
        state->has_begun = true;
    }
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);

        if (event_pushes(event->kind))
            begin_frame(spans, batch->track, event, detail);
        else if (event_pops(event->kind))
            end_frame(spans, batch->track, event, detail);
        else if (event->kind == EVENT_SAMPLE)
            take_sample(spans, batch->track, event->time, detail);
        else if (event->kind == EVENT_SKIP)
            take_skip(spans, batch->track, event);
        else if (event->kind == EVENT_MARK && detail && detail->text)
            take_label(spans, batch->track, event->time, detail);
        state->time = event->time;
    }

    if (batch->ends_track)
        end_track(spans, batch->track);
    return true;
}

void spans_start(struct spans *spans, const struct catalog *catalog, span_taker *take,
                 void *context)
{
    *spans = (struct spans){{.take = take_batch}, catalog, take, .context = context};
}

void spans_finish(struct spans *spans)
{
    for (uint32_t track = 0; track < spans->tracks.count; track++)
        end_track(spans, track);
    vector_free(&spans->tracks);
    state_spans_finish(spans->states);
    spans->states = NULL;
}

const char *span_kind_label(enum span_kind kind)
{
    static const char *const labels[SPAN_KINDS] = {
        [SPAN_MARK] = "mark",           [SPAN_GAP] = "gap: events are missing here",
        [SPAN_PAUSE] = "paused",        [SPAN_WAIT] = "waited for the recorder",
        [SPAN_PREEMPTED] = "preempted", [SPAN_RUNNING] = "running",
        [SPAN_READY] = "ready",         [SPAN_BLOCKED] = "blocked",
    };
    return labels[kind];
}
