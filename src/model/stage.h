/* A stream that rewrites another's batches, and shares its catalog. Each filter is one. */
#ifndef MODEL_STAGE_H
#define MODEL_STAGE_H

#include "model/batcher.h"

struct stage {
    struct stream stream;
    struct stream *inner;
    struct sink sink;
    struct sink *output;
    struct batcher batcher;

    /* Adds what is to be passed on to `stage->batcher`. */
    void (*rewrite)(struct stage *stage, const struct batch *batch);

    /* Comes when the inner stream has ended. It adds no events, and may be null. */
    void (*finish)(struct stage *stage);

    /* Frees whatever holds the stage. */
    void (*free)(struct stage *stage);
};

/* Set the two functions first; or `sink.take` in place of `rewrite`, to pass batches to `output` by
 * other means. Closing the result closes `inner`. */
struct stream *stage_wrap(struct stage *stage, struct stream *inner);

#endif
