/* Some bytes from the pin, and what the host knew of them. A recording's raw bytes are these. */
#ifndef DECODE_CORESIGHT_SEGMENT_H
#define DECODE_CORESIGHT_SEGMENT_H

#include "base/bytes.h"

/* These numbers are stored in recordings. */
enum stretch_flag {
    STRETCH_BARE = 1 << 0,    /* known to have no TPIU frames */
    STRETCH_STAMPED = 1 << 1, /* known to have timestamps, which count cycles */
    STRETCH_RESTS = 1 << 2,   /* the trace was quiet after it, so no packet goes on */
};

/* What is not known is 0. Each stands alone, so that a ring may forget any. */
struct stretch {
    uint64_t flags;
    uint64_t trace_id;
    uint64_t hertz;    /* of the core */
    uint64_t period;   /* cycles between samples */
    uint64_t earliest; /* bounds on its events' times, in nanoseconds */
    uint64_t latest;
    struct bytes bytes;
};

void stretch_put(byte_buffer *output, const struct stretch *stretch);

/* Returns false at the end, and where the bytes make no sense. */
bool stretch_take(struct bytes *input, struct stretch *stretch);

#endif
