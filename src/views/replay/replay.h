/* `sonde replay`: what happened, in order, a line at a time. Times are as measured. */
#ifndef VIEWS_REPLAY_REPLAY_H
#define VIEWS_REPLAY_REPLAY_H

#include "model/stream.h"
#include "views/render/output.h"

struct image_cache;
struct replay;

struct replay_plan {
    bool shows_instructions;
    bool folds;
    struct image_cache *images; /* where the instructions are */
};

/* Prints the heading. */
struct replay *replay_create(const struct stream *stream, const struct replay_plan *plan,
                             const struct output *output);
struct sink *replay_sink(struct replay *replay);

/* Prints what is still held back, and frees it. */
void replay_finish(struct replay *replay);

#endif
