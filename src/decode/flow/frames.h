/* A call stack as a trace shows it, and what the moves that are yet to come tell of one. */
#ifndef DECODE_FLOW_FRAMES_H
#define DECODE_FLOW_FRAMES_H

#include "decode/flow/moves.h"

/* How far down a stack is searched for where a branch has landed. */
#define FLOW_DEEPEST_SEARCH 4096

#define FLOW_NO_FRAME SIZE_MAX

enum flow_frame_trait {
    FRAME_UNNAMED = 1,
    FRAME_PART = 2, /* it was jumped into, as a function's cold part is; its caller lives on */
    FRAME_FAR = 4,  /* an interrupt or a system call began it */
    FRAME_KERNEL = 8,
    FRAME_UNTRACED = 16,     /* it stands for a system call that the trace leaves out */
    FRAME_LOADS_STACK = 32,  /* it has loaded the stack pointer, so may leave on another stack */
    FRAME_GUESSED = 64,      /* until it returns, the stack may be another fiber's */
    FRAME_SAVES_STACK = 128, /* it stored the old stack pointer first, which longjmp does not */
    FRAME_TRAP = 256,        /* a FLOW_MOVE_TRAP began it */
    FRAME_TRAMPOLINE = 512,  /* a signal's handler has returned to it */
};

struct flow_frame {
    union {
        uint64_t return_address;              /* 0 if unknown */
        const struct flow_block *interrupted; /* with FRAME_TRAP */
    };
    uint32_t function;
    uint32_t traits;
};

/* The outermost is first. */
typedef VECTOR(struct flow_frame) flow_stack;

/* Where a branch has landed. */
struct flow_landing {
    const struct flow_block *block;
    uint32_t function; /* if the block has a name */
};

static inline bool flow_frame_holds(struct flow_frame frame, struct flow_landing landing)
{
    return landing.block->routine->is_named ? frame.function == landing.function
                                            : frame.traits & FRAME_UNNAMED;
}

/* The highest frame below `depth` that holds the landing, or FLOW_NO_FRAME. */
size_t flow_stack_find_holder(const flow_stack *stack, size_t depth, struct flow_landing landing);

/* The highest frame that returns to the address, or FLOW_NO_FRAME. */
size_t flow_stack_find_callee(const flow_stack *stack, uint64_t return_address);

/* What is left of `depth` without the parts on top of it. */
static inline size_t flow_stack_below_parts(const flow_stack *stack, size_t depth)
{
    while (depth && stack->items[depth - 1].traits & FRAME_PART)
        depth--;
    return depth;
}

#define FLOW_MOST_RETURNS_AHEAD 64

/* Where the calls that are open at some moment go on to return to, the innermost first. */
struct flow_returns {
    const struct flow_block *targets[FLOW_MOST_RETURNS_AHEAD];
    size_t count;
};

/* Looks through moves for as long as calls and returns surely pair up. */
void flow_returns_ahead(struct flow_returns *returns, const struct flow_move *next,
                        const struct flow_move *end);

/* Whether they can be the returns of the stack's lowest `depth` frames. */
bool flow_returns_fit(const struct flow_returns *returns, const flow_stack *stack, size_t depth);

#endif
