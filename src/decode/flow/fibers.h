/*
 * The stacks of a process's fibers, while they do not run. A trace has no stack pointers, so a
 * fiber is known only by where it goes on, and by where its calls then return to.
 */
#ifndef DECODE_FLOW_FIBERS_H
#define DECODE_FLOW_FIBERS_H

#include "decode/flow/frames.h"

/* Fibers whose frames are the same need not be told apart. */
struct flow_parked {
    flow_stack stack;
    size_t fibers;
};

/* All zero is an empty one. */
struct fibers {
    VECTOR(struct flow_parked) parked; /* the one that has waited longest is first */
    size_t frames;                     /* in all of those */
    bool has_guessed;                  /* some time may have gone to the wrong fiber's callers */
};

/* Keeps a copy of the stack's frames from `base` up. */
void fibers_park(struct fibers *fibers, const flow_stack *stack, size_t base);

enum flow_fiber_match {
    FLOW_FIBER_RETURNS_THERE, /* its top frame returns to the landing, as after swapcontext */
    FLOW_FIBER_HOLDS_IT,      /* a frame of it holds the landing, as after longjmp */
};

/*
 * Takes out the fiber that goes on at the landing, if there is one that fits the returns. The
 * caller frees the stack, whose top frame is the one that matched.
 */
bool fibers_take(struct fibers *fibers, enum flow_fiber_match match, struct flow_landing landing,
                 const struct flow_returns *returns, flow_stack *stack);

/*
 * For when a return shows that the `running` stack is that of a fiber which was thought parked.
 * The two exchange their callers, and the caller frees `stack`, whose top frame makes that return.
 */
bool fibers_exchange(struct fibers *fibers, const flow_stack *running, uint64_t return_address,
                     flow_stack *stack);

/* Forgets one fiber that has the stack at this index. */
void fibers_drop(struct fibers *fibers, size_t index);

/* Takes note of any guess about a stack that no return has borne out. */
void fibers_note_guesses(struct fibers *fibers, flow_stack *stack);

/* Forgets the fibers, but not the guesses. */
void fibers_clear(struct fibers *fibers);

#endif
