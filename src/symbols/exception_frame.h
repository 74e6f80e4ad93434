/*
 * Unwinds from a Cortex-M exception handler to the code that it interrupted, whose registers the
 * processor saved on the main stack or on the process stack.
 */
#ifndef SYMBOLS_EXCEPTION_FRAME_H
#define SYMBOLS_EXCEPTION_FRAME_H

#include "symbols/unwind.h"

/* Whether a return address is an EXC_RETURN value, and whether its frame is on the process stack.
 */
bool exception_is_return(uint64_t link);
bool exception_uses_process_stack(uint64_t link);

/*
 * `frame` has just returned to such a value, reads memory by its `read`, and has the stack pointer
 * of the stack that the value names. Makes it the interrupted code's frame, or returns false.
 */
bool exception_unwind(struct unwind_frame *frame);

#endif
