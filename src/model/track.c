#include "model/track.h"

#include "base/memory.h"

struct track_type track_type_timed(enum track_kind kind, const char *source, enum unit clock,
                                   unsigned capabilities)
{
    struct track_type type = {.kind = kind, .source = (char *)source, .capabilities = capabilities};

    track_type_set_clock(&type, clock);
    return type;
}

struct track_type track_type_sampled(const char *source, unsigned capabilities)
{
    struct track_type type =
        track_type_timed(TRACK_SAMPLES, source, UNIT_NANOSECONDS, capabilities);

    type.unit = type.weight_unit = UNIT_SAMPLES;
    return type;
}

void track_type_set_clock(struct track_type *type, enum unit clock)
{
    type->clock = clock;
    if (!track_type_is_sampled(type))
        type->unit = type->weight_unit = clock;
}

unsigned track_type_kinds(const struct track_type *type)
{
    return TRACK_BIT(type->kind) |
           (type->capabilities & HAS_RESULTS ? TRACK_BIT(TRACK_SYSCALLS) : 0);
}

const char *track_kind_name(enum track_kind kind)
{
    static const char *const names[TRACK_KINDS] = {
        "calls", "samples", "syscalls", "states", "interrupts", "instructions", "counts"};
    return names[kind];
}

char *track_kind_names(unsigned kinds)
{
    char *names = NULL;

    for (enum track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        if (kinds & TRACK_BIT(kind))
            text_append(&names, ", ", track_kind_name(kind));
    }
    return names;
}
