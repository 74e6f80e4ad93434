/* When a recording began by the calendar, and how long it lasted. It is kept in the metadata. */
#ifndef MODEL_TIME_SPAN_H
#define MODEL_TIME_SPAN_H

#include "model/metadata.h"

/* In nanoseconds. Either is 0 if it is not known. */
struct time_span {
    uint64_t start; /* since 1970 */
    uint64_t duration;
};

void time_span_set(struct metadata *metadata, struct time_span span);
struct time_span time_span_of(const struct metadata *metadata);

/* For files that are read as one: the earliest start, and the sum of the durations. */
void time_span_merge(struct metadata *ours, const struct metadata *theirs);

/*
 * The origin is when a recording of periods began, so it also tells which periods are of the same
 * recording. It is 0 for a file that is not a period.
 */
void time_span_set_origin(struct metadata *metadata, uint64_t origin);
uint64_t time_span_origin(const struct metadata *metadata);

#endif
