/* The options of `sonde record swo`. */
#ifndef CAPTURE_SWO_SETTINGS_H
#define CAPTURE_SWO_SETTINGS_H

#include "capture/source.h"

struct swo_settings {
    text_list scripts;
    text_list commands;
    const char *openocd;
    const char *connect;
    const char *input;
    bool flashes;
    bool resets;

    const char *cpu_hz;
    const char *trace_hz;
    const char *baud;
    uint64_t period;
    uint64_t trace_id;
    bool traces_exceptions;
    bool polls;
    bool prints;
    text_list variables;
    int rtos;
    bool traces_tasks; /* no option: the session decides */

    const char *start_at;
    text_list phases;
    uint64_t repeat;
};

/* The rates among them, as numbers; 0 for one that was not given. */
struct swo_rates {
    uint64_t cpu;
    uint64_t trace;
    uint64_t baud;
};

extern const struct option_spec swo_options[];

/* Whether the chip is to send timestamps. */
static inline bool swo_is_stamped(const struct swo_settings *settings)
{
    return settings->traces_exceptions || settings->variables.count || settings->traces_tasks;
}

bool swo_parse_rates(const struct swo_settings *settings, struct swo_rates *rates,
                     struct error *error);

/* A struct source's `check`. */
bool swo_check(const void *untyped, const struct capture_plan *plan, struct error *error);

#endif
