/*
 * With no samples, a counted function's time goes to its nearest timed caller. If it has none, it
 * runs while the timed stack is empty, and the time would be nobody's.
 */
#ifndef INPUT_OUTERMOST_H
#define INPUT_OUTERMOST_H

#include "model/stream.h"

/* A stream that takes over `inner`, and fills an empty stack once such a function was seen. */
struct stream *outermost_keep(struct stream *inner);

#endif
