/* Exception packets, of which any may be missing, as a well-nested thread of handlers. */
#ifndef DECODE_CORESIGHT_HANDLERS_H
#define DECODE_CORESIGHT_HANDLERS_H

#include "decode/coresight/pc_cache.h"
#include "model/batcher.h"

/* All zero is a fresh one. */
struct handlers {
    size_t depth;
    uint16_t active[ITM_EXCEPTIONS]; /* none twice */
};

struct exception_time {
    uint64_t time;
    uint64_t stamp;       /* the sum of the chip's timestamps */
    enum unit stamp_unit; /* UNITS if there are none */
};

void handlers_take(struct handlers *handlers, const struct itm_packet *packet,
                   const struct exception_time *moment, struct pc_cache *pc_cache,
                   struct batcher *output);

/* Loses sight of all that are active. */
void handlers_abandon(struct handlers *handlers, uint64_t time, struct batcher *output);

#endif
