/* The moves after which a thread goes on with other frames than it had. */
#ifndef SOURCES_PT_DECODE_SWITCHES_H
#define SOURCES_PT_DECODE_SWITCHES_H

#include "sources/pt/decode/stacker.h"

/* Takes a return or an indirect jump that leaves a switch routine. False if it is not one. */
bool pt_switches_take(struct pt_stacker *stacker, const struct pt_move *move);

/* Before a return that the stack does not explain: puts the fiber that does in its place, if any.
 */
void pt_switches_correct(struct pt_stacker *stacker, const struct pt_block *to);

/* Where tracing goes on within the kernel: sets the frames that the thread is now in, if it can. */
void pt_switches_wake(struct pt_stacker *stacker, const struct pt_move *move);

#endif
