/* The one interface of files, decoders, filters and live sources: they give batches to a sink. */
#ifndef MODEL_STREAM_H
#define MODEL_STREAM_H

#include "base/error.h"
#include "model/event.h"
#include "model/recording.h"

/* A ring never forgets channels from this one up. They are for what decoding cannot do without. */
#define RAW_FIRST_LASTING_CHANNEL (1U << 31)
#define RAW_LARGEST_PIECE (16U << 20)

/* Some of a source's own bytes. A recording keeps a piece whole, or not at all. */
struct raw_piece {
    uint32_t channel; /* any number: each is a byte stream of its own */
    const void *data;
    size_t size;
    uint64_t start; /* when they were made, on a clock of the source's choice; 0 if unknown */
    uint64_t end;
    uint32_t events; /* how many they stand for, to count what is written or lost; 0 if unknown */
};

struct sink {
    /* Everything that the batch refers to is already in the catalog. */
    bool (*take)(struct sink *sink, const struct batch *batch, struct error *error);

    /* If set, batches of different threads may come at the same time. */
    bool is_concurrent;

    /*
     * Null unless the sink keeps raw bytes. A source that has a `decode` gives it those instead of
     * batches. It calls this from one thread at a time.
     */
    bool (*take_raw)(struct sink *sink, const struct raw_piece *piece, struct error *error);

    /* Larger pieces than this make --ring and --max-size coarse. */
    size_t raw_piece_size;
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

    struct track_choice choice; /* all zero until input/selection.h has made it */
};

/* The same stream, which also calls `release` once it is closed. */
struct stream *stream_with_release(struct stream *inner, void (*release)(void *context),
                                   void *context);

/* Takes every batch, and does nothing with it. */
extern struct sink discarding_sink;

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
