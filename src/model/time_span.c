#include "model/time_span.h"

#include "base/units.h"

#include <time.h>

#define DATE_SIZE 32

static bool format_date(char date[DATE_SIZE], uint64_t time)
{
    struct tm parts;

    return gmtime_r(&(time_t){(time_t)(time / SECOND)}, &parts) &&
           strftime(date, DATE_SIZE, "%F %T UTC", &parts);
}

void time_span_set(struct metadata *metadata, struct time_span span)
{
    char date[DATE_SIZE];

    if (format_date(date, span.start))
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

void time_span_set_origin(struct metadata *metadata, uint64_t origin)
{
    char date[DATE_SIZE];

    if (format_date(date, origin))
        metadata_set(metadata, METADATA_ORIGIN,
                     "a period of the recording that began at {date}{unix_nanoseconds:as}", date,
                     origin, "");
}

uint64_t time_span_origin(const struct metadata *metadata)
{
    const struct field *origin =
        message_field(metadata_find(metadata, METADATA_ORIGIN), "unix_nanoseconds");

    return origin ? origin->number : 0;
}
