#include "model/stream.h"

struct releasing_stream {
    struct stream stream;
    struct stream *inner;
    void (*release)(void *context);
    void *context;
};

static enum step step_inner(struct stream *stream, struct sink *sink, struct error *error)
{
    struct stream *inner = CONTAINER_OF(stream, struct releasing_stream, stream)->inner;
    enum step step = inner->step(inner, sink, error);

    stream->progress = inner->progress;
    return step;
}

static void close_and_release(struct stream *stream)
{
    struct releasing_stream *outer = CONTAINER_OF(stream, struct releasing_stream, stream);

    outer->inner->close(outer->inner);
    outer->release(outer->context);
    free(outer);
}

struct stream *stream_with_release(struct stream *inner, void (*release)(void *context),
                                   void *context)
{
    struct releasing_stream *outer = memory_new(struct releasing_stream);

    *outer = (struct releasing_stream){
        .stream = {.catalog = inner->catalog, .step = step_inner, .close = close_and_release},
        .inner = inner,
        .release = release,
        .context = context,
    };
    return &outer->stream;
}

static bool discard_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    (void)sink;
    (void)batch;
    (void)error;
    return true;
}

struct sink discarding_sink = {.take = discard_batch};
