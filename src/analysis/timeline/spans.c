#include "analysis/timeline/spans.h"

#include "model/interrupt.h"
#include "model/results.h"

/* After this many periods without a sample, a thread is taken to have stopped running. */
#define IDLE_PERIODS 4

struct span_frame {
    uint32_t function;
    bool is_call;
    bool is_stamped;
    uint64_t start;
    uint64_t mark; /* at its start: the chip's stamp, or else the thread's `skipped` or `samples` */
    uint64_t weight_mark;
};

typedef VECTOR(struct span_frame) frame_stack;

struct span_thread {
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

static bool is_stamped(const struct spans *spans, const struct detail *detail)
{
    return detail && (spans->catalog->capabilities & HAS_INTERRUPTS) &&
           detail->value_count >= INTERRUPT_VALUES &&
           detail_value(detail, INTERRUPT_STAMP_UNIT) < UNITS;
}

static inline void begin_frame(struct spans *spans, uint32_t thread, const struct event *event,
                               const struct detail *detail)
{
    frame_stack *frames = &spans->threads.items[thread].frames;
    unsigned capabilities = spans->catalog->capabilities;
    bool is_call = event->kind == EVENT_ENTER;

    if (spans->begin && (is_call || !(capabilities & HAS_SAMPLES)))
        spans->begin(spans->context,
                     &(struct span){capabilities & HAS_INTERRUPTS ? SPAN_INTERRUPT : SPAN_CALL,
                                    thread, event->id, frames->count, event->time});

    bool has_stamp = is_stamped(spans, detail);
    uint64_t mark =
        has_stamp ? detail_value(detail, INTERRUPT_STAMP) : spans->threads.items[thread].skipped;
    vector_push(frames, (struct span_frame){event->id, is_call, has_stamp, event->time, mark});
}

static void end_frame(struct spans *spans, uint32_t thread, const struct event *event,
                      const struct detail *detail)
{
    frame_stack *frames = &spans->threads.items[thread].frames;
    const struct span_frame *frame = &frames->items[--frames->count];
    unsigned capabilities = spans->catalog->capabilities;
    if ((capabilities & HAS_SAMPLES) && !frame->is_call)
        return;

    struct span span = {
        .kind = SPAN_CALL,
        .thread = thread,
        .function = frame->function,
        .depth = frames->count,
        .start = frame->start,
        .end = event->time,
        .is_timed = frame->is_call && event->kind != EVENT_POP,
        .latency =
            event->time - frame->start - (spans->threads.items[thread].skipped - frame->mark),
        .latency_unit = catalog_time_unit(spans->catalog),
    };
    if (capabilities & HAS_INTERRUPTS) {
        uint64_t stamp = detail_value(detail, INTERRUPT_STAMP);
        span.kind = SPAN_INTERRUPT;
        span.is_timed = frame->is_stamped && is_stamped(spans, detail) && stamp >= frame->mark;
        span.latency = stamp - frame->mark;
        if (span.is_timed)
            span.latency_unit = (enum unit)detail_value(detail, INTERRUPT_STAMP_UNIT);
    } else if (detail && detail->value_count && (capabilities & HAS_RESULTS)) {
        span.error = detail_value(detail, RESULT_ERROR);
        span.kind = span.error ? SPAN_FAILURE : SPAN_RESULT;
    }
    spans->take(spans->context, &span);
}

static void end_sampled(struct spans *spans, uint32_t thread, size_t kept, uint64_t time)
{
    struct span_thread *state = &spans->threads.items[thread];

    while (state->sampled.count > kept) {
        const struct span_frame *frame = &state->sampled.items[--state->sampled.count];
        struct span span = {SPAN_SAMPLED,
                            thread,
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
static uint64_t next_period(const struct spans *spans, const struct span_thread *state,
                            uint64_t elapsed, const struct detail *detail)
{
    uint64_t weight = detail_value(detail, SAMPLE_WEIGHT);

    if (weight && spans->catalog->weight_unit == spans->catalog->sample_time_unit)
        return weight;
    if (!state->samples || !elapsed)
        return state->period;
    if (!state->period || elapsed < state->period / IDLE_PERIODS)
        return elapsed;
    return state->period - state->period / 4 + MIN(elapsed, state->period * IDLE_PERIODS) / 4;
}

static void take_sample(struct spans *spans, uint32_t thread, uint64_t time,
                        const struct detail *detail)
{
    struct span_thread *state = &spans->threads.items[thread];
    uint64_t elapsed = time - state->sample_time;
    bool was_idle = state->period && elapsed / IDLE_PERIODS > state->period;
    size_t kept = 0;

    while (!was_idle && kept < MIN(state->sampled.count, state->frames.count) &&
           state->sampled.items[kept].function == state->frames.items[kept].function)
        kept++;
    end_sampled(spans, thread, kept, was_idle ? state->sample_time + state->period : time);

    for (size_t i = kept; i < state->frames.count; i++) {
        struct span_frame frame = {state->frames.items[i].function, .start = time,
                                   .mark = state->samples, .weight_mark = state->weight};
        vector_push(&state->sampled, frame);
        if (spans->begin)
            spans->begin(spans->context,
                         &(struct span){SPAN_SAMPLED, thread, frame.function, i, time});
    }
    state->period = next_period(spans, state, elapsed, detail);
    state->sample_time = time;
    state->samples += detail ? detail_value(detail, SAMPLE_COUNT) : 1;
    state->weight += detail ? detail_value(detail, SAMPLE_WEIGHT) : 1;
}

static void take_skip(struct spans *spans, uint32_t thread, const struct event *event)
{
    struct span_thread *state = &spans->threads.items[thread];

    state->skipped += event->time - state->time;
    if (event->id != SKIP_GAP && event->id != SKIP_PAUSE && event->id != SKIP_WAIT)
        return;

    enum span_kind kind = event->id == SKIP_GAP     ? SPAN_GAP
                          : event->id == SKIP_PAUSE ? SPAN_PAUSE
                                                    : SPAN_WAIT;
    end_sampled(spans, thread, 0, MIN(state->sample_time + state->period, event->time));
    spans->take(spans->context,
                &(struct span){kind, thread, .start = state->time, .end = event->time});
}

static void end_thread(struct spans *spans, uint32_t thread)
{
    struct span_thread *state = &spans->threads.items[thread];

    end_sampled(spans, thread, 0,
                state->sample_time + MIN(state->period, UINT64_MAX - state->sample_time));
    while (state->frames.count)
        end_frame(spans, thread, &(struct event){state->time, .kind = EVENT_POP}, NULL);
    vector_free(&state->frames);
    vector_free(&state->sampled);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct spans *spans = CONTAINER_OF(sink, struct spans, sink);
    struct span_thread *state = vector_reach(&spans->threads, batch->thread);
    (void)error;

    if (!state->has_begun && batch->count) {
        state->time = batch->events[0].time;
        state->has_begun = true;
    }
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);

        if (event_pushes(event->kind))
            begin_frame(spans, batch->thread, event, detail);
        else if (event_pops(event->kind))
            end_frame(spans, batch->thread, event, detail);
        else if (event->kind == EVENT_SAMPLE)
            take_sample(spans, batch->thread, event->time, detail);
        else if (event->kind == EVENT_SKIP)
            take_skip(spans, batch->thread, event);
        else if (event->kind == EVENT_MARK && detail && detail->text)
            spans->take(spans->context,
                        &(struct span){SPAN_MARK, batch->thread, .start = event->time,
                                       .end = event->time, .text = detail->text});
        state->time = event->time;
    }

    if (batch->ends_thread)
        end_thread(spans, batch->thread);
    return true;
}

void spans_start(struct spans *spans, const struct catalog *catalog, span_taker *take,
                 void *context)
{
    *spans = (struct spans){{.take = take_batch}, catalog, take, .context = context};
}

void spans_finish(struct spans *spans)
{
    for (uint32_t thread = 0; thread < spans->threads.count; thread++)
        end_thread(spans, thread);
    vector_free(&spans->threads);
}

const char *span_kind_label(enum span_kind kind)
{
    static const char *const labels[SPAN_KINDS] = {
        [SPAN_MARK] = "mark",
        [SPAN_GAP] = "gap: events are missing here",
        [SPAN_PAUSE] = "paused",
        [SPAN_WAIT] = "waited for the recorder",
    };
    return labels[kind];
}
