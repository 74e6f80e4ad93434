/* --inlined and --no-inlined, for a stream whose source has not already done as they ask. */
#ifndef INPUT_INLINED_H
#define INPUT_INLINED_H

#include "model/stream.h"

struct image_cache;

/* Each returns a stream that takes over `inner`, whose tracks must have been chosen. */

/* Adds inlined functions to the stacks of samples, from the binaries. Warns where it cannot. */
struct stream *inlined_show(struct stream *inner, struct image_cache *images);

/* Does the same for a trace that gives blocks, and takes the blocks out. */
struct stream *inlined_trace(struct stream *inner, struct image_cache *images);

/* Charges them to the functions that they lie in. */
struct stream *inlined_hide(struct stream *inner);

#endif
