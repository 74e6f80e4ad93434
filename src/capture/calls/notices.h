/* Collects the notices that probes have posted. */
#ifndef CAPTURE_CALLS_NOTICES_H
#define CAPTURE_CALLS_NOTICES_H

#include "capture/calls/region.h"
#include "decode/calls/unpack.h"

/*
 * Hands each to the processes, in the order of posting, and frees its slot. The slots of snapshot
 * requests are added to `held` instead. Returns how many notices there were.
 */
size_t notices_collect(struct region *region, struct unpack_context *context, id_list *held);

/* Frees slots that a stray write has spoilt. `seen_moving` is its own, and starts at 0. */
void notices_repair(struct region *region, struct unpack_context *context, uint64_t *seen_moving,
                    uint64_t now);

#endif
