/* What times and figures are counted in. */
#ifndef MODEL_UNIT_H
#define MODEL_UNIT_H

/* These numbers are stored in recordings. */
enum unit {
    UNIT_NANOSECONDS,
    UNIT_TICKS,
    UNIT_CYCLES,
    UNIT_SAMPLES,
    UNIT_INSTRUCTIONS,
    UNIT_EVENTS, /* of any other kind that a perf event counts */
    UNITS,
};

#define UNIT_CHOICES "ns|ticks|cycles|samples|instructions|events"

static inline const char *unit_name(enum unit unit)
{
    static const char *const names[UNITS] = {"ns",      "ticks",        "cycles",
                                             "samples", "instructions", "events"};
    return names[unit];
}

#endif
