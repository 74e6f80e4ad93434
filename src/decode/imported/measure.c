#include "decode/imported/measure.h"

#include "base/units.h"

#include <strings.h>

/* pprof gives a unit, and the other formats only the name of an event. */
static const struct {
    const char *word;
    enum unit unit;
    uint64_t scale;
} known_words[] = {
    {"nanoseconds", UNIT_NANOSECONDS, 1},
    {"ns", UNIT_NANOSECONDS, 1},
    {"microseconds", UNIT_NANOSECONDS, MICROSECOND},
    {"us", UNIT_NANOSECONDS, MICROSECOND},
    {"µs", UNIT_NANOSECONDS, MICROSECOND},
    {"milliseconds", UNIT_NANOSECONDS, MILLISECOND},
    {"ms", UNIT_NANOSECONDS, MILLISECOND},
    {"seconds", UNIT_NANOSECONDS, SECOND},
    {"s", UNIT_NANOSECONDS, SECOND},
    {"cpu-clock", UNIT_NANOSECONDS, 1},
    {"task-clock", UNIT_NANOSECONDS, 1},
    {"Time_(10ns)", UNIT_NANOSECONDS, 10}, /* Xdebug's */
    {"Ir", UNIT_INSTRUCTIONS, 1},
    {"instructions", UNIT_INSTRUCTIONS, 1},
    {"cycles", UNIT_CYCLES, 1},
    {"cpu-cycles", UNIT_CYCLES, 1},
    {"ticks", UNIT_TICKS, 1},
    {"samples", UNIT_SAMPLES, 1},
    {"sample", UNIT_SAMPLES, 1},
};

static bool is_plain_count(const char *unit)
{
    return !*unit || strcmp(unit, "count") == 0;
}

struct imported_measure measure_find(const char *name, const char *own_unit)
{
    const char *word = is_plain_count(own_unit) ? name : own_unit;

    for (size_t i = 0; i < COUNT_OF(known_words); i++) {
        if (strcasecmp(word, known_words[i].word) == 0)
            return (struct imported_measure){name, own_unit, known_words[i].unit,
                                             known_words[i].scale};
    }
    return (struct imported_measure){name, own_unit, UNIT_EVENTS, 1};
}

uint64_t measure_convert(const struct imported_measure *measure, struct importer *importer,
                         uint64_t figure)
{
    uint64_t converted;

    if (__builtin_mul_overflow(figure, measure->scale, &converted))
        importer_add_to_total(importer, UINT64_MAX);
    return converted;
}

/* `usual` names the time that sonde's own figures of this kind measure. */
static void name_event(const struct imported_measure *measure, const char *usual,
                       struct importer *importer)
{
    struct metadata *metadata = metadata_of(importer->stream.catalog);
    bool has_unit = !is_plain_count(measure->own_unit);
    if (!*measure->name)
        return;

    if (measure->unit == UNIT_EVENTS)
        importer->type->event = has_unit ? text_format("%s of %s", measure->own_unit, measure->name)
                                         : text_copy(measure->name);

    if (measure->unit == UNIT_NANOSECONDS && has_unit && strcmp(measure->name, usual) != 0)
        importer->type->event = text_format("nanoseconds of %s", measure->name);
    if (has_unit)
        metadata_set(metadata, METADATA_EVENT, "{name}, in {unit}", measure->name,
                     measure->own_unit);
    else
        metadata_set(metadata, METADATA_EVENT, "{name}", measure->name);
}

void measure_weigh_samples(const struct imported_measure *measure, struct importer *importer)
{
    importer->type->weight_unit = measure->unit;
    name_event(measure, "cpu", importer);
}

void measure_give_totals(const struct imported_measure *measure, struct importer *importer)
{
    importer->type->kind = TRACK_CALLS;
    track_type_set_clock(importer->type, measure->unit);
    name_event(measure, "wall", importer);
}
