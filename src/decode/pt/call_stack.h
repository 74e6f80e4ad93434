/*
 * Turns moves into events. It keeps each thread's stack, so it must be given each thread's moves
 * in order, and by one thread at a time.
 */
#ifndef DECODE_PT_CALL_STACK_H
#define DECODE_PT_CALL_STACK_H

#include "decode/pt/flow_decoder.h"

struct pt_call_stacks;

/* Times are counted from the tick `origin`, in the catalog's unit. */
struct pt_call_stacks *pt_call_stacks_create(struct pt_trace *trace, uint64_t origin);

/*
 * Takes moves of one of the world's threads. `was_away` says that another one ran on its processor
 * before them. No later move of any thread is earlier than `horizon`, but for those that follow
 * these in their queue.
 */
struct pt_run {
    uint32_t thread;
    bool was_away;
    uint64_t watermark;
    const struct pt_move *moves;
    size_t count;
};

bool pt_call_stacks_take(struct pt_call_stacks *stacks, const struct pt_run *run, struct sink *sink,
                         struct error *error);

/* Ends every thread, and reports the gaps. */
bool pt_call_stacks_finish(struct pt_call_stacks *stacks, struct sink *sink, struct error *error);

void pt_call_stacks_free(struct pt_call_stacks *stacks);

#endif
