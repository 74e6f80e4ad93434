/*
 * Turns moves into events. It keeps each thread's stack, so it must be given each thread's moves
 * in order, and by one thread at a time.
 */
#ifndef DECODE_FLOW_CALL_STACK_H
#define DECODE_FLOW_CALL_STACK_H

#include "decode/pt/flow_decoder.h"

struct call_stacks;

/* Times are counted from the tick `origin`, in the catalog's unit. */
struct call_stacks *call_stacks_create(struct pt_trace *trace, uint64_t origin);

/*
 * Takes moves of one of the world's threads. `was_away` says that another one ran on its processor
 * before them. No later move of any thread is earlier than `horizon`, but for those that follow
 * these in their queue.
 */
struct flow_run {
    uint32_t thread;
    bool was_away;
    uint64_t watermark;
    const struct flow_move *moves;
    size_t count;
};

bool call_stacks_take(struct call_stacks *stacks, const struct flow_run *run, struct sink *sink,
                      struct error *error);

/* Ends every thread, and reports the gaps. */
bool call_stacks_finish(struct call_stacks *stacks, struct sink *sink, struct error *error);

void call_stacks_free(struct call_stacks *stacks);

#endif
