#include "model/stage.h"

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct stage *stage = CONTAINER_OF(sink, struct stage, sink);

    batcher_begin(&stage->batcher, stage->output, batch->track, batch->watermark);
    stage->rewrite(stage, batch);
    return batcher_finish(&stage->batcher, batch->ends_track, error);
}

static enum step step_stage(struct stream *stream, struct sink *sink, struct error *error)
{
    struct stage *stage = CONTAINER_OF(stream, struct stage, stream);

    stage->output = sink;
    enum step step = stage->inner->step(stage->inner, &stage->sink, error);
    stream->progress = stage->inner->progress;
    if (step == STEP_END && stage->finish) {
        stage->finish(stage);
        stage->finish = NULL;
    }
    return step;
}

static void close_stage(struct stream *stream)
{
    struct stage *stage = CONTAINER_OF(stream, struct stage, stream);

    stage->inner->close(stage->inner);
    stage->free(stage);
}

struct stream *stage_wrap(struct stage *stage, struct stream *inner)
{
    stage->inner = inner;
    if (stage->rewrite)
        stage->sink.take = take_batch;
    stage->stream = (struct stream){.catalog = inner->catalog,
                                    .choice = inner->choice,
                                    .step = step_stage,
                                    .close = close_stage};
    return &stage->stream;
}
