/* The options of `sonde record calls`. */
#ifndef SOURCES_CALLS_SETTINGS_H
#define SOURCES_CALLS_SETTINGS_H

#include "recording/capture.h"
#include "sources/calls/exclusion.h"
#include "sources/calls/region_file.h"

enum clock_choice {
    CHOOSE_BEST,
    CHOOSE_CPU,
    CHOOSE_MONOTONIC,
    CHOOSE_COUNTER,
};

struct calls_settings {
    int when_full;
    int clock;
    uint64_t clock_period;
    struct region_place place;
    uint64_t buffer_size;
    uint64_t packers;
    bool no_preload;
    bool with_syscalls;
    struct exclusions exclusions;
};

extern const struct option_spec calls_options[];

/* A struct source's `check`. */
bool calls_check(const void *untyped, const struct capture_plan *plan, struct error *error);

#endif
