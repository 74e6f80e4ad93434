#include "cli/automatic.h"

#include "capture/calls/calls.h"
#include "capture/calls/instrumented.h"
#include "capture/table.h"
#include "cli/console.h"
#include "instrument/probe_files.h"
#include "os/files.h"
#include "symbols/needed.h"

#include <sys/stat.h>
#include <unistd.h>

/* Enough for a run of a second, and gentle on a server. */
#define USUAL_FREQUENCY 1000

#define SETTING(member) offsetof(struct automatic, member)

static const struct option_spec automatic_options[] = {
    {"frequency", 'F', OPTION_COUNT, SETTING(frequency), "HZ",
     "samples a second, of each running thread (default: 1000, or 2000 beside probes)"},
    {"no-waits", 0, OPTION_FLAG, SETTING(no_waits), NULL, "leave out when and why threads wait"},
    {"no-inlined", 0, OPTION_FLAG, SETTING(no_inlined), NULL,
     "charge inlined functions to the functions that contain them"},
    {"no-calls", 0, OPTION_FLAG, SETTING(no_calls), NULL,
     "only sample, even if it has probes; so do the options from here to --buffer"},
    {0},
};

void automatic_add_options(struct automatic *automatic, struct command_line *line)
{
    for (const struct option_spec *spec = samples_source.options; spec->name; spec++) {
        if (spec->letter != 'F')
            vector_push(&automatic->samples_options, *spec);
    }
    vector_push(&automatic->samples_options, (struct option_spec){0});

    command_add_options(line, "With no source", automatic_options, automatic);
    command_add_options(line, NULL, automatic->samples_options.items, &automatic->samples);
}

static bool is_all_zero(const void *memory, size_t size)
{
    const uint8_t *bytes = memory;

    while (size && !bytes[size - 1])
        size--;
    return !size;
}

void automatic_begin(struct automatic *automatic, struct recorder_plan *plan)
{
    /* The sampler that works beside the probes would not obey these. */
    if (!is_all_zero(&automatic->samples, sizeof(automatic->samples)))
        automatic->no_calls = true;

    automatic->samples.frequency = automatic->frequency ? automatic->frequency : USUAL_FREQUENCY;
    plan->source = &samples_source;
    plan->settings = &automatic->samples;
    plan->capture.wants_waits = !automatic->no_waits;
}

static void do_without(const char *what, const struct error *reason)
{
    console_warn(reason->remedy, "%s: %s", what, reason->cause);
}

static bool has_probes(const char *program)
{
    text_list files = needed_files(program);
    bool has_any = false;

    vector_each(file, &files)
        has_any = has_any || instrumented_file(*file, &(struct build_id){0});
    text_list_free(&files);
    return has_any;
}

static bool can_reach_probes(const char *program, struct error *error)
{
    struct probe_files files;
    struct stat status;

    if (stat(program, &status) == 0 && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                                        (status.st_mode & S_ISGID && status.st_gid != getgid())))
        return error_set(error, ERROR_PERMISSION, "the probes of a set-id program stay off");
    if (access(CALLS_BUFFER_DIRECTORY, W_OK) != 0) {
        error_set_system(error, "their buffer cannot be in " CALLS_BUFFER_DIRECTORY);
        return error_advise(error, "use `sonde record calls --adaptive --buffer-dir DIR`");
    }
    if (!probe_files_find(&files, error))
        return false;
    probe_files_free(&files);
    return true;
}

static bool should_count_calls(const struct automatic *automatic, const struct capture_plan *plan)
{
    struct error reason;
    if (automatic->no_calls || !plan->command || capture_target_is_set(&plan->target))
        return false;

    AUTO_FREE char *program = path_of_command(plan->command[0]);
    if (!program || !has_probes(program))
        return false;
    if (can_reach_probes(program, &reason))
        return true;

    do_without("the probes are not used", &reason);
    return false;
}

/* As `sonde doctor` judges it. */
static bool is_usable(const struct source *source, struct error *error)
{
    AUTO_FREE finding_list findings = {0};
    bool works = true;

    source->diagnose(&findings);
    vector_each(finding, &findings) {
        if (works && finding->verdict == VERDICT_BAD) {
            works = error_set(error, ERROR_UNSUPPORTED, "%s", finding->text);
            error_advise(error, "%s", finding->remedy ? finding->remedy : "");
        }
        free(finding->text);
        free(finding->remedy);
    }
    return works;
}

static void drop_unusable_followers(struct recorder_plan *plan)
{
    struct error reason;

    for (size_t i = plan->followers.count; i--;) {
        if (is_usable(plan->followers.items[i], &reason))
            continue;

        AUTO_FREE char *what = text_format("--%s is left out", plan->followers.items[i]->name);
        do_without(what, &reason);
        vector_remove(&plan->followers, i);
    }
    plan->capture.is_joined = plan->followers.count;
}

static void plan_calls(struct automatic *automatic, struct recorder_plan *plan)
{
    automatic->calls.is_adaptive = true;
    automatic->sampler.frequency = automatic->frequency;
    plan->source = &calls_source;
    plan->settings = &automatic->calls;
    plan->sampler_settings = &automatic->sampler;
    plan->capture.has_sampler = calls_source.wants_sampler(plan->settings, plan->capture.images);
}

/* A sandbox can forbid perf events and yet allow BPF. */
static void plan_syscalls(struct automatic *automatic, struct recorder_plan *plan)
{
    automatic->syscalls = memory_zeroed(1, syscalls_source.settings_size);
    plan->source = &syscalls_source;
    plan->settings =
        plan->followers.count ? syscalls_source.follower_settings : automatic->syscalls;
    plan->followers.count = 0;
    plan->capture.is_joined = plan->capture.wants_waits = false;
}

/* Adds to the reason why samples cannot be taken. */
static bool advise_probes(struct error *error)
{
    AUTO_FREE char *remedy = text_copy(error->remedy);

    return error_advise(error, "%s%sbuild it with `sonde cc`, whose probes need no privilege",
                        remedy, *remedy ? "; or " : "");
}

bool automatic_choose(struct automatic *automatic, struct recorder_plan *plan, struct error *error)
{
    struct perf_event_attr event;

    if (should_count_calls(automatic, &plan->capture)) {
        plan_calls(automatic, plan);
    } else if (!sampled_event_choose(&automatic->samples, &event, error)) {
        if (automatic->no_calls)
            return false;
        if (!is_usable(&syscalls_source, IGNORED_ERROR))
            return capture_target_is_set(&plan->capture.target) ? false : advise_probes(error);

        do_without("only system calls are recorded", error);
        plan_syscalls(automatic, plan);
    }

    if (plan->source == &samples_source || plan->capture.has_sampler)
        plan->capture.has_inlined = !automatic->no_inlined;
    drop_unusable_followers(plan);
    return true;
}

void automatic_free(struct automatic *automatic)
{
    vector_free(&automatic->samples_options);
    free(automatic->syscalls);
}
