/* The part of spans.h that takes tracks of states: each whole interval becomes a span. */
#ifndef ANALYSIS_TIMELINE_STATE_SPANS_H
#define ANALYSIS_TIMELINE_STATE_SPANS_H

#include "analysis/timeline/spans.h"

/* The spans go to the owner's taker. */
struct state_spans *state_spans_create(const struct spans *owner);

struct sink *state_spans_sink(struct state_spans *states);

/* Hands on those that are still held, and frees it. It may be null. */
void state_spans_finish(struct state_spans *states);

#endif
