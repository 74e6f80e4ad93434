/*
 * Turns moves into events. It keeps each thread's stack, so it must be given each thread's moves
 * in order, and by one thread at a time.
 */
#ifndef DECODE_FLOW_CALL_STACK_H
#define DECODE_FLOW_CALL_STACK_H

#include "decode/flow/moves.h"
#include "model/stream.h"

/* How a handler ends, for a source whose moves come from transitions.h. */
enum flow_traps {
    FLOW_TRAPS_NONE,
    FLOW_TRAPS_FAR,     /* with an instruction that is made for it */
    FLOW_TRAPS_RETURN,  /* or with an ordinary return, as on Cortex-M */
    FLOW_TRAPS_SIGNALS, /* it returns to a trampoline, which makes a system call */
};

/* What the decoder of a trace provides. */
struct flow_source {
    void *context;

    /* The catalog's function for a routine; for null, one that stands for a system call. */
    uint32_t (*name)(void *context, const struct flow_routine *routine);

    /* `is_lost` says that the thread was in a gap already. */
    void (*count_gap)(void *context, const struct flow_move *move, bool is_lost);

    /* For the caller to free. */
    char *(*describe_mark)(const struct flow_move *move);

    /* With `traps`: a handler begins on a stack of this depth; those from a depth up have ended. */
    enum flow_traps traps;
    void (*begin_trap)(void *context, size_t depth, const struct flow_block *handler,
                       uint64_t time);
    void (*end_traps)(void *context, size_t depth, bool has_returned, uint64_t time);

    /* Optional. As the last handler ends: the track of the task that goes on. */
    uint32_t (*resume_task)(void *context, uint64_t time);

    pthread_mutex_t *lock; /* held while a sink takes a batch */
    bool wants_steps;
    bool
        counts_instructions; /* or else an event's time is (ticks - origin) * multiplier >> shift */
    uint64_t origin;
    uint64_t multiplier;
    unsigned shift;
};

struct call_stacks *call_stacks_create(const struct flow_source *source);

/* Moves of one thread. */
struct flow_run {
    uint32_t thread; /* this and the next are indexes, from 0 */
    uint32_t process;
    uint32_t track;
    bool was_away;      /* another thread ran on its processor before them */
    uint64_t watermark; /* no later move on another processor is earlier */
    const struct flow_move *moves;
    size_t count;
};

bool call_stacks_take(struct call_stacks *stacks, const struct flow_run *run, struct sink *sink,
                      struct error *error);

/* The same in steps, for a source that looks at the stack between moves. */
void call_stacks_begin(struct call_stacks *stacks, const struct flow_run *run, struct sink *sink);
bool call_stacks_end(struct call_stacks *stacks, struct error *error);

/* Takes `count` moves. It may look at those that come next, up to `end`. */
void call_stacks_follow(struct call_stacks *stacks, const struct flow_move *moves, size_t count,
                        const struct flow_move *end);

struct flow_place {
    size_t depth;
    uint64_t return_address; /* of the top frame; 0 if unknown */
    uint64_t switches;       /* how often the thread has changed stacks */
};

/* Between call_stacks_begin() and call_stacks_end(). */
struct flow_place call_stacks_place(const struct call_stacks *stacks);

/* There too: the thread goes on with an empty stack, on another track. */
void call_stacks_move(struct call_stacks *stacks, uint32_t track);

/* Ends every thread, and warns of any guesses. */
bool call_stacks_finish(struct call_stacks *stacks, struct diagnostics *diagnostics,
                        struct sink *sink, struct error *error);

void call_stacks_free(struct call_stacks *stacks);

#endif
