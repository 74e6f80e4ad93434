/*
 * Completes the stacks of samples that could not be unwound to their root, and so start at
 * "[truncated]". The thread's timed calls at that moment are put before the mark:
 *
 *     timed      main  serve  handle
 *     sampled                 [truncated]  parse  parse  next
 *     result     main  serve  handle  [truncated]  parse  parse  next
 */
#ifndef CAPTURE_GRAFT_H
#define CAPTURE_GRAFT_H

#include "model/stream.h"

struct graft;

/* Null unless the catalog has both calls and samples. */
struct graft *graft_create(struct catalog *catalog);

/* Takes batches of any track. Samples wait for graft_advance(), and the rest go straight on. */
struct sink *graft_sink(struct graft *graft, struct sink *output);

/*
 * All calls have come up to one time, and all samples up to another. Passes on each thread's
 * samples, as far as the first that has to wait for its calls.
 */
bool graft_advance(struct graft *graft, uint64_t calls_until, uint64_t samples_until,
                   struct error *error);

void graft_free(struct graft *graft);

#endif
