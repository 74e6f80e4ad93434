/* The moves after which a thread goes on with other frames than it had. */
#ifndef DECODE_PT_SWITCHES_H
#define DECODE_PT_SWITCHES_H

#include "decode/pt/call_stack.h"

/* Takes a return or an indirect jump that leaves a switch routine. False if it is not one. */
bool pt_switches_take(struct pt_call_stacks *stacks, const struct pt_move *move);

/* Before a return that the stack does not explain: puts the fiber that does in its place, if any.
 */
void pt_switches_correct(struct pt_call_stacks *stacks, const struct pt_block *to);

/* Where tracing goes on within the kernel: sets the frames that the thread is now in, if it can. */
void pt_switches_wake(struct pt_call_stacks *stacks, const struct pt_move *move);

#endif
