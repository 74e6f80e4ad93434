/* A sink that hands on the events of all tracks one at a time, in order of time. */
#ifndef ANALYSIS_TIMELINE_INTERLEAVE_H
#define ANALYSIS_TIMELINE_INTERLEAVE_H

#include "model/stream.h"

struct turn {
    uint32_t track;
    const struct event *event;
    const struct detail *detail; /* or null */

    /* If the event is a call that made none itself: its end, which gets no turn of its own. */
    const struct event *end;
    const struct detail *end_detail;
};

struct interleaver;

/* Holds events back only until a batch's watermark passes them. With no watermark, none are held.
 */
struct interleaver *interleaver_create(void (*take)(void *context, const struct turn *turn),
                                       void *context);
struct sink *interleaver_sink(struct interleaver *interleaver);

/* Hands on what is still held, and frees it. */
void interleaver_finish(struct interleaver *interleaver);

#endif
