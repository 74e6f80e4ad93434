/* The `samples` source: user and kernel stacks, from perf_event. */
#include "capture/perf_event/running.h"
#include "capture/samples/sampled_event.h"
#include "capture/samples/sampling.h"
#include "capture/table.h"
#include "model/periods.h"
#include "os/time.h"

/* Short, since a binary with no build id has to be read before another takes its path. */
#define IDLE_TIME (20 * MILLISECOND)

/* A ring lasts while the recorder reads a large binary's symbols: about a second at 4 kHz. */
#define RING_SIZE (2 * MEBIBYTE)
#define DWARF_RING_SIZE (32 * MEBIBYTE)

/* Up to this rate, the longest copies take no more room than the usual ones at the usual rate. */
#define LOW_FREQUENCY 1000

#define SETTING(member) offsetof(struct samples_settings, member)

static const struct option_spec samples_options[] = {
    {"frequency", 'F', OPTION_COUNT, SETTING(frequency), "HZ",
     "samples a second, of each running thread (default: 4000)"},
    {"kernel", 0, OPTION_FLAG, SETTING(is_kernel_only), NULL,
     "only samples in the kernel, each under the user code that entered it"},
    {"user", 0, OPTION_FLAG, SETTING(is_user_only), NULL, "only its own code"},
    {"stacks", 0, OPTION_CHOICE, SETTING(stacks), "auto|fp|dwarf|none",
     "find callers by frame pointers, or by unwinding copies of the stack (default: the best for "
     "each module)"},
    {"stack-size", 0, OPTION_SIZE, SETTING(stack_size), "SIZE",
     "how much of the stack dwarf looks at, up to 64K (default: 16K)"},
    {"event", 0, OPTION_CHOICE, SETTING(event), "auto|cycles|cpu-clock",
     "what triggers a sample (default: cycles, where there is a counter)"},
    {"buffer", 0, OPTION_SIZE, SETTING(buffer_size), "SIZE",
     "each processor's ring (default: 2M, or 32M where stacks are copied)"},
    {0},
};

static bool attach_command(struct capture *capture, pid_t pid, struct error *error)
{
    struct sampling *sampling = sampling_of(capture);

    /* These take a tenth of a second to read, in which the command's binary could be replaced. */
    if (!sampling->attributes.exclude_kernel)
        image_cache_running_kernel(sampling->translator.sideband.images, IGNORED_ERROR);
    return sampling_attach(sampling, pid, error) && sampling_begin(sampling, pid, error);
}

static bool attach_target(struct sampling *sampling, struct error *error)
{
    if (!sampling_attach_target(sampling, error))
        return false;

    capture_target_describe(&sampling->target, sampling->capture.stream.catalog);
    return sampling_begin(sampling, 0, error);
}

static bool target_has_ended(const struct sampling *sampling)
{
    return sampling->target.pids.count ? perf_event_has_ended(&sampling->sideband)
                                       : capture_target_is_removed(&sampling->target);
}

static enum step step_samples(struct stream *stream, struct sink *sink, struct error *error)
{
    struct sampling *sampling = CONTAINER_OF(stream, struct sampling, capture.stream);

    if (!sampling_step(sampling, sink, error))
        return STEP_FAILED;
    return target_has_ended(sampling) ? STEP_END : STEP_IDLE;
}

static bool stop_samples(struct capture *capture, struct sink *sink, struct error *error)
{
    const struct translator *translator = &sampling_of(capture)->translator;
    if (!sampling_stop(sampling_of(capture), sink, error))
        return false;

    /* A processor's timer runs on from one thread to the next, so a short one loses nothing. */
    if (sink && sampling_of(capture)->attributes.type == PERF_TYPE_SOFTWARE &&
        !capture_target_is_wide(&sampling_of(capture)->target))
        sampling_find_unsampled(sampling_of(capture));
    if (sink && !sampling_of(capture)->waits && !translator->samples && !translator->lost &&
        !translator->lost_in_all)
        diagnostics_warn(diagnostics_of(translator->catalog), "no-samples",
                         "there are no samples: only running threads are sampled, so give it more "
                         "work, or raise -F");
    return true;
}

static void close_samples(struct stream *stream)
{
    struct sampling *sampling = CONTAINER_OF(stream, struct sampling, capture.stream);

    sampling_free(sampling);
    free(sampling);
}

static bool check_samples(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct samples_settings *settings = untyped;

    if (settings->is_kernel_only && settings->is_user_only) {
        error_set(error, ERROR_USAGE, "--kernel and --user do not go together");
        return error_advise(error, "leave out both to sample both");
    }
    if (settings->stack_size && settings->stacks != STACKS_DWARF)
        return error_set(error, ERROR_USAGE, "--stack-size needs --stacks dwarf");
    if (settings->stack_size > 64 * KIBIBYTE)
        return error_set(error, ERROR_USAGE, "the kernel copies at most 64K of a stack");
    if (capture_target_is_set(&plan->target) || plan->command)
        return true;

    error_set(error, ERROR_USAGE, "there is nothing to sample");
    return error_advise(error, "name one, as in `sonde record samples -- ./app` or with -p PID");
}

static struct watch_plan plan_watch(const struct samples_settings *settings,
                                    const struct capture_plan *plan)
{
    bool has_stacks = settings->stacks != STACKS_NONE;

    return (struct watch_plan){.takes_samples = settings->stacks == STACKS_BEST,
                               .sees_calls = plan->is_joined && has_stacks,
                               .settings.has_no_stacks = !has_stacks};
}

static struct capture *open_samples(const void *untyped, const struct capture_plan *plan,
                                    struct error *error)
{
    const struct samples_settings *settings = untyped;
    struct perf_event_attr attributes;
    if (!sampled_event_choose(settings, &attributes, error))
        return NULL;
    attributes.exclude_idle = plan->target.is_machine && attributes.type == PERF_TYPE_SOFTWARE;

    struct sampling *sampling = memory_new(struct sampling);
    sampling->capture = (struct capture){
        .stream = {.catalog = plan->catalog, .step = step_samples, .close = close_samples},
        .idle_time = IDLE_TIME,
        .follows_descendants = true,
        .attach = capture_target_is_set(&plan->target) ? NULL : attach_command,
        .now = sampling_now,
        .pause = sampling_pause,
        .flush = sampling_flush,
        .end_period = sampling_end_period,
        .forget = sampling_forget,
        .stop = stop_samples,
    };
    sampling_start(sampling, &attributes, plan);
    sampling->ring_size = settings->buffer_size;
    sampling->translator.stacks.joins_chain = settings->stacks == STACKS_BEST;
    sampling->fits_copies = settings->stacks == STACKS_BEST && !sampling->is_attached &&
                            attributes.sample_freq <= LOW_FREQUENCY;
    sampling_add_watch(sampling, plan_watch(settings, plan), plan);
    if (!sampling->ring_size)
        sampling->ring_size = sampling_fair_ring_size(
            sampling->attributes.sample_stack_user ? DWARF_RING_SIZE : RING_SIZE);

    /* The kernel keeps adjusting a counter's period, to hold the frequency. */
    if (attributes.type == PERF_TYPE_HARDWARE)
        periods_note_unequal(sampling->translator.type);
    if (attributes.exclude_kernel && !settings->is_user_only)
        diagnostics_warn(diagnostics_of(plan->catalog), "user-code-only",
                         "only user code was sampled; for the kernel too, " SAMPLES_KERNEL_REMEDY);
    sampled_event_describe(settings, &attributes, sampling->unwinds_in_kernel, plan->catalog);
    sampling->translator.loss_remedy = "lower -F, or raise --buffer";
    if (!attributes.exclude_kernel)
        running_add_kernel(&sampling->translator.sideband);

    if (!sampling->is_attached || attach_target(sampling, error))
        return &sampling->capture;
    close_samples(&sampling->capture.stream);
    return NULL;
}

static void diagnose_samples(finding_list *findings)
{
    size_t before = findings->count;

    sampled_event_diagnose(findings);
    if (findings->items[before].verdict != VERDICT_BAD)
        watch_diagnose(findings);
}

const struct source samples_source = {
    .name = "samples",
    .summary = "user and kernel stacks of any Linux program, with no rebuild",
    .examples = "sonde record samples -- ./app\n"
                "sonde record samples --kernel -- dd if=/dev/zero of=/dev/null count=1M\n"
                "sonde record samples --stacks dwarf -p 1234 --duration 10s\n",
    .top_example = "sonde top samples -- ./app\n",
    .options = samples_options,
    .settings_size = sizeof(struct samples_settings),
    .targets = TARGETS_ANY,
    .takes_waits = true,
    .can_lead = true,
    .check = check_samples,
    .open = open_samples,
    .diagnose = diagnose_samples,
};
