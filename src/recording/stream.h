/* The one interface of files, decoders, filters and live sources: they give batches to a sink. */
#ifndef RECORDING_STREAM_H
#define RECORDING_STREAM_H

#include "base/error.h"
#include "recording/catalog.h"
#include "recording/event.h"

struct sink {
    /* Everything that the batch refers to is already in the catalog. */
    bool (*take)(struct sink *sink, const struct batch *batch, struct error *error);

    /* If set, batches of different threads may come at the same time. */
    bool is_concurrent;
};

enum step {
    STEP_BUSY,     /* there may be more at once */
    STEP_IDLE,     /* a live source has nothing for now */
    STEP_SNAPSHOT, /* the profiled program asks for a snapshot */
    STEP_END,
    STEP_FAILED,
};

struct stream {
    struct catalog *catalog;
    double progress; /* from 0 to 1, where the stream can tell */

    /* Does a little work: some milliseconds at most. */
    enum step (*step)(struct stream *stream, struct sink *sink, struct error *error);

    /* Frees the stream and its catalog. */
    void (*close)(struct stream *stream);
};

/* Steps a stream that is not live to its end. */
static inline bool stream_drain(struct stream *stream, struct sink *sink, struct error *error)
{
    enum step step;

    while ((step = stream->step(stream, sink, error)) != STEP_END) {
        if (step == STEP_FAILED)
            return false;
    }
    return true;
}

#endif
