/*
 * The stacks of a process's fibers, while they do not run. A trace has no stack pointers, so a
 * fiber is known only by where it goes on, and by where its calls then return to.
 */
#ifndef DECODE_PT_FIBERS_H
#define DECODE_PT_FIBERS_H

#include "decode/pt/frames.h"

/* Fibers whose frames are the same need not be told apart. */
struct pt_parked {
    pt_stack stack;
    size_t fibers;
};

/* All zero is an empty one. */
struct pt_fibers {
    VECTOR(struct pt_parked) parked; /* the one that has waited longest is first */
    size_t frames;                   /* in all of those */
    bool has_guessed;                /* some time may have gone to the wrong fiber's callers */
};

/* Keeps a copy of the stack's frames from `base` up. */
void pt_fibers_park(struct pt_fibers *fibers, const pt_stack *stack, size_t base);

enum pt_fiber_match {
    PT_FIBER_RETURNS_THERE, /* its top frame returns to the landing, as after swapcontext */
    PT_FIBER_HOLDS_IT,      /* a frame of it holds the landing, as after longjmp */
};

/*
 * Takes out the fiber that goes on at the landing, if there is one that fits the returns. The
 * caller frees the stack, whose top frame is the one that matched.
 */
bool pt_fibers_take(struct pt_fibers *fibers, enum pt_fiber_match match, struct pt_landing landing,
                    const struct pt_returns *returns, pt_stack *stack);

/*
 * For when a return shows that the `running` stack is that of a fiber which was thought parked.
 * The two exchange their callers, and the caller frees `stack`, whose top frame makes that return.
 */
bool pt_fibers_exchange(struct pt_fibers *fibers, const pt_stack *running, uint64_t return_address,
                        pt_stack *stack);

/* Takes note of any guess about a stack that no return has borne out. */
void pt_fibers_note_guesses(struct pt_fibers *fibers, pt_stack *stack);

/* Forgets the fibers, but not the guesses. */
void pt_fibers_clear(struct pt_fibers *fibers);

#endif
