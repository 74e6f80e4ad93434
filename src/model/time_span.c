#include "model/time_span.h"

#include "base/units.h"

#include <time.h>

void time_span_set(struct metadata *metadata, struct time_span span)
{
    struct tm parts;
    char date[32];

    if (gmtime_r(&(time_t){(time_t)(span.start / SECOND)}, &parts) &&
        strftime(date, sizeof(date), "%F %T UTC", &parts))
        metadata_set(metadata, METADATA_STARTED, "{date}{unix_nanoseconds:as}{nanoseconds:as}",
                     date, span.start, "", span.duration, "");
}

struct time_span time_span_of(const struct metadata *metadata)
{
    const struct message *entry = metadata_find(metadata, METADATA_STARTED);
    const struct field *start = message_field(entry, "unix_nanoseconds");
    const struct field *duration = message_field(entry, "nanoseconds");

    return (struct time_span){start ? start->number : 0, duration ? duration->number : 0};
}

void time_span_merge(struct metadata *ours, const struct metadata *theirs)
{
    struct time_span sum = time_span_of(ours);
    struct time_span part = time_span_of(theirs);

    if (part.start)
        time_span_set(ours, (struct time_span){sum.start ? MIN(sum.start, part.start) : part.start,
                                               sum.duration + part.duration});
}
