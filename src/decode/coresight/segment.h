/* Some bytes from the pin, and what the host knew of them. A recording's raw bytes are these. */
#ifndef DECODE_CORESIGHT_SEGMENT_H
#define DECODE_CORESIGHT_SEGMENT_H

#include "base/bytes.h"

/* These numbers are stored in recordings. */
enum segment_flag {
    SEGMENT_BARE = 1 << 0,    /* known to have no TPIU frames */
    SEGMENT_STAMPED = 1 << 1, /* known to have timestamps, which count cycles */
    SEGMENT_RESTS = 1 << 2,   /* the trace was quiet after it, so no packet goes on */
    SEGMENT_TASKS = 1 << 3,   /* a comparator sends the writes to an RTOS's current task */
    SEGMENT_RESUMES = 1 << 4, /* that comparator has just been turned on */
};

/* What is not known is 0. Each stands alone, so that a ring may forget any. */
struct segment {
    uint64_t flags;
    uint64_t trace_id;
    uint64_t hertz;    /* of the core */
    uint64_t period;   /* cycles between samples */
    uint64_t earliest; /* bounds on its events' times, in nanoseconds */
    uint64_t latest;
    struct bytes bytes;

    /* Only with SEGMENT_TASKS. */
    uint64_t task_comparator;
    uint64_t task; /* with SEGMENT_RESUMES: the one that was running */
};

void segment_put(byte_buffer *output, const struct segment *segment);

/* Returns false at the end, and where the bytes make no sense. */
bool segment_take(struct bytes *input, struct segment *segment);

#endif
