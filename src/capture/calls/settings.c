#include "capture/calls/settings.h"

#include "base/units.h"
#include "capture/calls/calls.h"
#include "core/layout.h"
#include "instrument/patch/values.h"
#include "symbols/image_cache.h"

#define LONGEST_COUNTER_PERIOD (500 * MICROSECOND)

#define SETTING(member) offsetof(struct calls_settings, member)

const struct option_spec calls_options[] = {
    {"patch", 0, OPTION_LIST, SETTING(patches), "GLOB[@MODULE]",
     "patch these functions as the program runs, with no rebuild"},
    {"adaptive", 0, OPTION_FLAG, SETTING(is_adaptive), NULL,
     "count every call, time the long ones, and sample the rest"},
    {"short", 0, OPTION_TIME, SETTING(short_time), "TIME",
     "with --adaptive, only count functions whose mean call is shorter than this (default: 10us)"},
    {"frequent", 0, OPTION_COUNT, SETTING(frequent_calls), "N",
     "... once they have had this many calls in a second (default: 1000)"},
    {"keep-timed", 0, OPTION_LIST, SETTING(kept_timed), "GLOB", "... but never these"},
    {"no-sampler", 0, OPTION_FLAG, SETTING(no_sampler), NULL,
     "... and give their time to their callers, with no samples"},
    {"when-full", 0, OPTION_CHOICE, SETTING(when_full), "wait|drop",
     "what a thread does when the buffer is full (default: wait)"},
    {"buffer", 0, OPTION_SIZE, SETTING(buffer_size), "SIZE", "the buffer's size (default: 8M)"},
    {"buffer-dir", 0, OPTION_TEXT, SETTING(place.directory), "DIR",
     "where the buffer lives (default: " CALLS_BUFFER_DIRECTORY ")"},
    {"clock", 0, OPTION_CHOICE, SETTING(clock), "auto|cpu|monotonic|counter",
     "whose clock probes read: the processor's, the kernel's or the recorder's (default: auto)"},
    {"clock-period", 0, OPTION_TIME, SETTING(clock_period), "TIME",
     "how often the recorder's counter ticks (default: 1us)"},
    {"shared", 0, OPTION_TEXT, SETTING(place.shared), "FILE",
     "keep the buffer in this file, for an enclave or a virtual machine"},
    {"offset", 0, OPTION_SIZE, SETTING(place.offset), "N",
     "where the buffer starts in that file (default: 0)"},
    {"size", 0, OPTION_SIZE, SETTING(place.size), "N",
     "the buffer's size in that file (default: the rest)"},
    {"inherit", 0, OPTION_FLAG, SETTING(place.is_inherited), NULL,
     "give the command the buffer as an open descriptor, not a path"},
    {"exclude-function", 0, OPTION_LIST, SETTING(exclusions.functions), "GLOB",
     "leave these functions out; their probes still run, unlike with `sonde cc`"},
    {"exclude-file", 0, OPTION_LIST, SETTING(exclusions.files), "GLOB",
     "likewise, the functions defined in these source files"},
    {"packers", 0, OPTION_COUNT, SETTING(packers), "N",
     "threads that pack events (default: half the processors)"},
    {"no-preload", 0, OPTION_FLAG, SETTING(no_preload), NULL,
     "do not set LD_PRELOAD; the executable must come from `sonde cc`"},
    {0},
};

bool calls_expects_enclave(const struct image_cache *images)
{
    uint64_t anchor;

    return image_cache_address_of(images, SONDE_ANCHOR, &anchor);
}

/* A bare --args is for system calls. */
static bool wants_values(const struct capture_plan *plan)
{
    vector_each(text, &plan->arguments) {
        if (**text)
            return true;
    }
    return false;
}

bool calls_are_patched(const struct calls_settings *settings, const struct capture_plan *plan)
{
    return settings->patches.count || plan->target.pids.count || wants_values(plan);
}

static bool check_patching(const struct calls_settings *settings, const struct capture_plan *plan,
                           struct error *error)
{
    patch_pattern_list patterns = {0};
    bool ok = patch_patterns_parse(&patterns, &settings->patches, error) &&
              patch_values_parse(&patterns, &plan->arguments, error);

    patch_patterns_free(&patterns);
    if (ok && (settings->place.shared || settings->place.is_inherited || settings->no_preload))
        return error_set(
            error, ERROR_USAGE,
            "--shared, --inherit and --no-preload do not go with --patch, --args or -p");
    return ok;
}

/* Samples see nothing in an enclave, and what shares a file runs in one or in another machine. */
bool calls_wants_sampler(const void *untyped, const struct image_cache *images)
{
    const struct calls_settings *settings = untyped;

    return settings->is_adaptive && !settings->no_sampler && !settings->place.shared &&
           !calls_expects_enclave(images);
}

bool calls_check(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct calls_settings *settings = untyped;
    const struct region_place *place = &settings->place;
    const struct symbol_search *search = &plan->images->search;

    if (calls_are_patched(settings, plan) && !check_patching(settings, plan, error))
        return false;
    if (plan->arguments.count && !wants_values(plan) && !plan->is_joined) {
        error_set(error, ERROR_USAGE, "--args of which functions?");
        return error_advise(error, "name them, as in --args 'parse*'; or add --syscalls");
    }
    if (!plan->command && !place->shared && !plan->target.pids.count) {
        error_set(error, ERROR_USAGE, "there is no command to record");
        return error_advise(error, "name it after --, as in: sonde record calls -- ./app");
    }
    if (!plan->command && place->shared && !search->elf_files.count &&
        !search->symbol_lists.count) {
        error_set(error, ERROR_USAGE, "sonde needs to know which program will write to %s",
                  place->shared);
        return error_advise(error, "name its image with --elf, or its symbols with --symbols");
    }
    if (!settings->is_adaptive && (settings->short_time || settings->frequent_calls ||
                                   settings->kept_timed.count || settings->no_sampler))
        return error_set(error, ERROR_USAGE,
                         "--short, --frequent, --keep-timed and --no-sampler go with --adaptive");
    if (plan->is_joined && settings->clock == CHOOSE_COUNTER)
        return error_set(error, ERROR_USAGE, "--clock counter is too coarse to place system calls");
    if ((place->offset || place->size) && !place->shared)
        return error_set(error, ERROR_USAGE, "--offset and --size go with --shared");
    if (place->offset % sizeof(uint64_t) || (place->size && place->size < SONDE_REGION_MIN_SIZE))
        return error_set(error, ERROR_USAGE,
                         "--offset must be a multiple of 8, and --size at least 4K");
    if (settings->clock_period > LONGEST_COUNTER_PERIOD)
        return error_set(error, ERROR_USAGE, "--clock-period can be at most %s",
                         units_time(LONGEST_COUNTER_PERIOD).text);
    return true;
}
