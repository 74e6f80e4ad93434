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

struct span_strand {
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
    return detail && (spans->catalog->offers & OFFERS_INTERRUPTS) &&
           detail->value_count >= INTERRUPT_VALUES &&
           detail_value(detail, INTERRUPT_STAMP_UNIT) < UNITS;
}

static inline void begin_frame(struct spans *spans, uint32_t thread, const struct event *event,
                               const struct detail *detail)
{
    frame_stack *frames = &spans->strands.items[thread].frames;
    unsigned offers = spans->catalog->offers;
    bool is_call = event->kind == EVENT_ENTER;

    if (spans->begin && (is_call || !(offers & OFFERS_SAMPLES)))
        spans->begin(spans->context,
                     &(struct span){offers & OFFERS_INTERRUPTS ? SPAN_INTERRUPT : SPAN_CALL, thread,
                                    event->id, frames->count, event->time});

    bool has_stamp = is_stamped(spans, detail);
    uint64_t mark =
        has_stamp ? detail_value(detail, INTERRUPT_STAMP) : spans->strands.items[thread].skipped;
    vector_push(frames, (struct span_frame){event->id, is_call, has_stamp, event->time, mark});
}

static void end_frame(struct spans *spans, uint32_t thread, const struct event *event,
                      const struct detail *detail)
{
    frame_stack *frames = &spans->strands.items[thread].frames;
    const struct span_frame *frame = &frames->items[--frames->count];
    unsigned offers = spans->catalog->offers;
    if ((offers & OFFERS_SAMPLES) && !frame->is_call)
        return;

    struct span span = {
        .kind = SPAN_CALL,
        .thread = thread,
        .function = frame->function,
        .depth = frames->count,
        .start = frame->start,
        .end = event->time,
        .is_timed = frame->is_call && event->kind != EVENT_SUSPEND,
        .latency =
            event->time - frame->start - (spans->strands.items[thread].skipped - frame->mark),
        .latency_unit = catalog_time_unit(spans->catalog),
    };
    if (offers & OFFERS_INTERRUPTS) {
        uint64_t stamp = detail_value(detail, INTERRUPT_STAMP);
        span.kind = SPAN_INTERRUPT;
        span.is_timed = frame->is_stamped && is_stamped(spans, detail) && stamp >= frame->mark;
        span.latency = stamp - frame->mark;
        if (span.is_timed)
            span.latency_unit = (enum unit)detail_value(detail, INTERRUPT_STAMP_UNIT);
    } else if (detail && detail->value_count && (offers & OFFERS_RESULTS)) {
        span.error = detail_value(detail, RESULT_ERROR);
        span.kind = span.error ? SPAN_FAILURE : SPAN_RESULT;
    }
    spans->take(spans->context, &span);
}

static void end_sampled(struct spans *spans, uint32_t thread, size_t kept, uint64_t time)
{
    struct span_strand *strand = &spans->strands.items[thread];

    while (strand->sampled.count > kept) {
        const struct span_frame *frame = &strand->sampled.items[--strand->sampled.count];
        struct span span = {SPAN_SAMPLED,
                            thread,
                            frame->function,
                            strand->sampled.count,
                            frame->start,
                            time,
                            .samples = strand->samples - frame->mark,
                            .weight = strand->weight - frame->weight_mark};
        spans->take(spans->context, &span);
    }
}

/* A sample that weighs time knows its period. Otherwise it is a moving mean, wary of idleness. */
static uint64_t next_period(const struct spans *spans, const struct span_strand *strand,
                            uint64_t elapsed, const struct detail *detail)
{
    uint64_t weight = detail_value(detail, SAMPLE_WEIGHT);

    if (weight && spans->catalog->weight_unit == spans->catalog->sample_time_unit)
        return weight;
    if (!strand->samples || !elapsed)
        return strand->period;
    if (!strand->period || elapsed < strand->period / IDLE_PERIODS)
        return elapsed;
    return strand->period - strand->period / 4 + MIN(elapsed, strand->period * IDLE_PERIODS) / 4;
}

static void take_sample(struct spans *spans, uint32_t thread, uint64_t time,
                        const struct detail *detail)
{
    struct span_strand *strand = &spans->strands.items[thread];
    uint64_t elapsed = time - strand->sample_time;
    bool was_idle = strand->period && elapsed / IDLE_PERIODS > strand->period;
    size_t kept = 0;

    while (!was_idle && kept < MIN(strand->sampled.count, strand->frames.count) &&
           strand->sampled.items[kept].function == strand->frames.items[kept].function)
        kept++;
    end_sampled(spans, thread, kept, was_idle ? strand->sample_time + strand->period : time);

    for (size_t i = kept; i < strand->frames.count; i++) {
        struct span_frame frame = {strand->frames.items[i].function, .start = time,
                                   .mark = strand->samples, .weight_mark = strand->weight};
        vector_push(&strand->sampled, frame);
        if (spans->begin)
            spans->begin(spans->context,
                         &(struct span){SPAN_SAMPLED, thread, frame.function, i, time});
    }
    strand->period = next_period(spans, strand, elapsed, detail);
    strand->sample_time = time;
    strand->samples += detail ? detail_value(detail, SAMPLE_COUNT) : 1;
    strand->weight += detail ? detail_value(detail, SAMPLE_WEIGHT) : 1;
}

static void take_skip(struct spans *spans, uint32_t thread, const struct event *event)
{
    struct span_strand *strand = &spans->strands.items[thread];

    strand->skipped += event->time - strand->time;
    if (event->id != SKIP_GAP && event->id != SKIP_PAUSE && event->id != SKIP_WAIT)
        return;

    enum span_kind kind = event->id == SKIP_GAP     ? SPAN_GAP
                          : event->id == SKIP_PAUSE ? SPAN_PAUSE
                                                    : SPAN_WAIT;
    end_sampled(spans, thread, 0, MIN(strand->sample_time + strand->period, event->time));
    spans->take(spans->context,
                &(struct span){kind, thread, .start = strand->time, .end = event->time});
}

static void end_thread(struct spans *spans, uint32_t thread)
{
    struct span_strand *strand = &spans->strands.items[thread];

    end_sampled(spans, thread, 0,
                strand->sample_time + MIN(strand->period, UINT64_MAX - strand->sample_time));
    while (strand->frames.count)
        end_frame(spans, thread, &(struct event){strand->time, .kind = EVENT_SUSPEND}, NULL);
    vector_free(&strand->frames);
    vector_free(&strand->sampled);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct spans *spans = CONTAINER_OF(sink, struct spans, sink);
    struct span_strand *strand = vector_reach(&spans->strands, batch->thread);
    (void)error;

    if (!strand->has_begun && batch->count) {
        strand->time = batch->events[0].time;
        strand->has_begun = true;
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
        strand->time = event->time;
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
    for (uint32_t thread = 0; thread < spans->strands.count; thread++)
        end_thread(spans, thread);
    vector_free(&spans->strands);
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
