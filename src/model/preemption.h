/* What a recording's metadata says of the time that its threads spent preempted, or running. */
#ifndef MODEL_PREEMPTION_H
#define MODEL_PREEMPTION_H

#include "model/metadata.h"

struct preemption {
    uint64_t time; /* that is marked on tracks, in nanoseconds */
    uint64_t count;
    uint64_t thread_time; /* from each thread's first event to its last, added up */
    const char *reason;   /* why some or all is left in the calls' times; or null */
};

void preemption_store(struct metadata *metadata, struct preemption preemption);

/* All zero if it says nothing. The reason lasts as long as the entry. */
struct preemption preemption_of(const struct metadata *metadata);

/* Of the command and its descendants, in nanoseconds. It is 0 if that is not known. */
void processor_time_store(struct metadata *metadata, uint64_t time);
uint64_t processor_time_of(const struct metadata *metadata);

/* Adds another recording's of both. */
void preemption_merge(struct metadata *metadata, const struct metadata *other);

#endif
