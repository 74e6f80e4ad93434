#include "model/preemption.h"

void preemption_store(struct metadata *metadata, struct preemption preemption)
{
    if (!preemption.reason)
        metadata_set(metadata, METADATA_PREEMPTION,
                     "{nanoseconds:time} of the threads' {total_nanoseconds:time}, charged to no "
                     "function; intervals: {count}",
                     preemption.time, preemption.thread_time, preemption.count);
    else if (preemption.count)
        metadata_set(metadata, METADATA_PREEMPTION,
                     "{nanoseconds:time} of the threads' {total_nanoseconds:time}, charged to no "
                     "function; intervals: {count}; more may be included, as {reason}",
                     preemption.time, preemption.thread_time, preemption.count, preemption.reason);
    else
        metadata_set(metadata, METADATA_PREEMPTION, "included in the calls' times, as {reason}",
                     preemption.reason);
}

static uint64_t number_in(const struct message *entry, const char *name)
{
    const struct field *field = message_field(entry, name);
    return field ? field->number : 0;
}

struct preemption preemption_of(const struct metadata *metadata)
{
    const struct message *entry = metadata_find(metadata, METADATA_PREEMPTION);
    const struct field *reason = message_field(entry, "reason");

    return (struct preemption){number_in(entry, "nanoseconds"), number_in(entry, "count"),
                               number_in(entry, "total_nanoseconds"), reason ? reason->text : NULL};
}

void processor_time_store(struct metadata *metadata, uint64_t time)
{
    if (time)
        metadata_set(metadata, METADATA_PROCESSOR, "{nanoseconds:time}, probes included", time);
}

uint64_t processor_time_of(const struct metadata *metadata)
{
    return number_in(metadata_find(metadata, METADATA_PROCESSOR), "nanoseconds");
}

void preemption_merge(struct metadata *metadata, const struct metadata *other)
{
    struct preemption ours = preemption_of(metadata);
    struct preemption theirs = preemption_of(other);

    processor_time_store(metadata, processor_time_of(metadata) + processor_time_of(other));
    if (metadata_find(other, METADATA_PREEMPTION))
        preemption_store(metadata,
                         (struct preemption){ours.time + theirs.time, ours.count + theirs.count,
                                             ours.thread_time + theirs.thread_time,
                                             ours.reason ? ours.reason : theirs.reason});
}
