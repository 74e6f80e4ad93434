/* The moves after which a thread goes on with other frames than it had. */
#ifndef DECODE_FLOW_SWITCHES_H
#define DECODE_FLOW_SWITCHES_H

#include "decode/flow/call_stack.h"

/* Takes a return or an indirect jump that leaves a switch routine. False if it is not one. */
bool switches_take(struct call_stacks *stacks, const struct flow_move *move);

/* Before a return that the stack does not explain: puts the fiber that does in its place, if any.
 */
void switches_correct(struct call_stacks *stacks, const struct flow_block *to);

/* Where tracing goes on within the kernel: sets the frames that the thread is now in, if it can. */
void switches_wake(struct call_stacks *stacks, const struct flow_move *move);

#endif
