/* The options of `sonde record calls`. */
#ifndef CAPTURE_CALLS_SETTINGS_H
#define CAPTURE_CALLS_SETTINGS_H

#include "capture/calls/region_file.h"
#include "capture/source.h"
#include "symbols/exclusion.h"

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
    struct exclusions exclusions;

    text_list patches;

    bool is_adaptive;
    bool no_sampler;
    uint64_t short_time;
    uint64_t frequent_calls;
    text_list kept_timed;
};

extern const struct option_spec calls_options[];

/* Whether one of the images that the user named has the enclave probe. */
bool calls_expects_enclave(const struct image_cache *images);

/* Whether the code is patched as it runs, and any probes that it has stay off. */
bool calls_are_patched(const struct calls_settings *settings, const struct capture_plan *plan);

/* A struct source's `wants_sampler` and `check`. */
bool calls_wants_sampler(const void *untyped, const struct image_cache *images);
bool calls_check(const void *untyped, const struct capture_plan *plan, struct error *error);

#endif
