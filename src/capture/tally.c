#include "capture/tally.h"

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct tally *tally = CONTAINER_OF(sink, struct tally, sink);
    uint64_t samples = 0;
    uint64_t syscalls = 0;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);

        if (event->kind == EVENT_SAMPLE)
            samples += detail ? detail_value(detail, SAMPLE_COUNT) : 1;
        else if (detail_as(detail, DETAIL_RESULT))
            syscalls++;
        else if (detail_as(detail, DETAIL_LATENCIES))
            syscalls += detail_value(detail, SUMMARY_CALLS);
    }

    tally->samples += samples;
    tally->syscalls += syscalls;
    return tally->output->take(tally->output, batch, error);
}

static bool take_raw(struct sink *sink, const struct raw_piece *piece, struct error *error)
{
    struct sink *output = CONTAINER_OF(sink, struct tally, sink)->output;

    return output->take_raw(output, piece, error);
}

struct sink *tally_start(struct tally *tally, const struct catalog *catalog, struct sink *output)
{
    *tally = (struct tally){*output, output};
    tally->sink.take = take_batch;
    tally->sink.take_raw = output->take_raw ? take_raw : NULL;

    vector_each(type, &catalog->types) {
        tally->has_samples |= track_type_is_sampled(*type);
        tally->has_syscalls |= ((*type)->capabilities & HAS_RESULTS) != 0;
    }
    return tally->has_samples || tally->has_syscalls ? &tally->sink : output;
}
