/*
 * With no samples, a counted function's time goes to its nearest timed caller. If it has none, the
 * recorder takes its frame off an otherwise empty stack, and the time would be nobody's.
 */
#ifndef INPUT_OUTERMOST_H
#define INPUT_OUTERMOST_H

#include "model/stream.h"

/* A stream that takes over `inner`, and puts such a frame back whenever the stack is empty. */
struct stream *outermost_keep(struct stream *inner);

#endif
