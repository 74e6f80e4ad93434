/* Counts the user stacks that reach their thread's root, and says why the others do not. */
#ifndef DECODE_PERF_STACK_ENDS_H
#define DECODE_PERF_STACK_ENDS_H

#include "model/recording.h"

enum stack_end {
    STACK_END_ROOT,
    STACK_END_NO_FRAME_POINTER, /* only frame pointers were followed, and they gave out */
    STACK_END_NO_TABLES,        /* unwinding tables were of no help either */
    STACK_END_OF_COPY,
    STACK_END_OF_CHAIN, /* the kernel follows only so many frame pointers */
    STACK_END_TOO_DEEP, /* for sonde */
    STACK_ENDS,
};

/* All zero is an empty one. */
struct stack_ends {
    uint64_t counts[STACK_ENDS];
    struct map by_module[STACK_ENDS]; /* of the last frames, but for STACK_END_ROOT */
};

static inline void stack_ends_add(struct stack_ends *ends, enum stack_end end, uint32_t module)
{
    ends->counts[end]++;
    if (end != STACK_END_ROOT)
        map_add(&ends->by_module[end], module, 1);
}

/*
 * Puts the counts in the metadata, and warns if many stacks end early. With `minds_every_copy`, one
 * stack that was deeper than its copy is enough. `is_live` picks sonde's options over perf's.
 */
void stack_ends_report(const struct stack_ends *ends, struct catalog *catalog, bool is_live,
                       bool minds_every_copy);

void stack_ends_free(struct stack_ends *ends);

#endif
