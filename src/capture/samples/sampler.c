/*
 * The sampler that follows probes. It samples the processes that they record, while they do, and
 * leaves out the probes themselves.
 */
#include "capture/coverage.h"
#include "capture/samples/probed_stack.h"
#include "capture/samples/sampled_event.h"
#include "capture/samples/sampling.h"
#include "capture/table.h"
#include "core/sleds.h"
#include "model/periods.h"
#include "os/workers.h"

/* Each sample copies this much, and the timed calls stand in for the rest. */
#define STACK_SIZE (8 * KIBIBYTE)

/* Half the rate misplaces a point more of a profile. Twice the rate can cost 3% more time. */
#define USUAL_FREQUENCY 2000

/* One thread unwinds them all, and has to keep up when every processor is busy. */
#define MOST_SAMPLES_A_SECOND 64000
#define LOWEST_FREQUENCY 1000

#define IDLE_TIME (5 * MILLISECOND)

/* It lasts a quarter of a second. An ordinary user's may be smaller, and fill in 30 ms. */
#define RING_SIZE (4 * MEBIBYTE)

/* Samples; a smaller ring would lose most of them. */
#define FEWEST_IN_RING 8

/* One function's stub that takes this share can hide several points of the function's own. */
#define NOTABLE_STUB_PERCENT 10

#define SETTING(member) offsetof(struct samples_settings, member)

static const struct option_spec sampler_options[] = {
    {"frequency", 'F', OPTION_COUNT, SETTING(frequency), "HZ",
     "with --adaptive, samples a second, of each running thread (default: up to 2000)"},
    {"stack-size", 0, OPTION_SIZE, SETTING(stack_size), "SIZE",
     "... and how much of the stack each looks at, up to 64K (default: 8K)"},
    {0},
};

/* Where the samples went, in nanoseconds. */
struct sampled_times {
    uint64_t unprobed;
    uint64_t in_probes;
    uint64_t waiting;      /* of that, for the recorder */
    uint64_t busiest_stub; /* of that, the most in any one */
    uint64_t kept;
    uint64_t truncated; /* of those kept */
};

struct sampler {
    struct sampling sampling;
    struct sample_filter filter;
    struct coverage *coverage;
    const struct yield_hook *yield_hook;
    struct frame_roles roles;
    struct sampled_times times;
    struct map stubs; /* the time in each, by its address */

    bool is_paused;
    uint64_t resumes; /* the coverage's, when it paused */
};

static struct sampler *sampler_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct sampler, sampling.capture);
}

static void warn_of_absence(struct catalog *catalog, const struct error *error)
{
    diagnostics_warn(diagnostics_of(catalog), "no-sampler", "nothing was sampled: {reason}{}{}",
                     error->cause, *error->remedy ? "; " : "", error->remedy);
}

static bool admit(struct sample_filter *filter, struct task *task, const struct perf_sample *sample)
{
    struct sampler *sampler = CONTAINER_OF(filter, struct sampler, filter);

    yield_hook_run(sampler->yield_hook);
    probed_identify(task);

    enum coverage_state state =
        coverage_at(sampler->coverage, task->own_pid, task->space->started, sample->origin.time);
    if (state == COVERAGE_UNPROBED)
        sampler->times.unprobed += sample->period;
    return state == COVERAGE_RECORDED;
}

static void note_stub(struct sampler *sampler, const struct perf_sample *sample)
{
    uint64_t stub = sample->address / SONDE_STUB_SIZE;
    uint64_t time = map_get(&sampler->stubs, stub) + sample->period;

    map_put(&sampler->stubs, stub, time);
    sampler->times.busiest_stub = MAX(sampler->times.busiest_stub, time);
}

static bool rewrite(struct sample_filter *filter, struct stack_reader *stack,
                    const struct perf_sample *sample)
{
    struct sampler *sampler = CONTAINER_OF(filter, struct sampler, filter);
    enum probed_place place = probed_stack_rewrite(&sampler->roles, stack);
    bool is_kept = place == PLACE_PROGRAM;

    yield_hook_run(sampler->yield_hook);
    *(is_kept ? &sampler->times.kept : &sampler->times.in_probes) += sample->period;
    if (is_kept && stack->is_truncated)
        sampler->times.truncated += sample->period;
    else if (place == PLACE_WAIT)
        sampler->times.waiting += sample->period;
    else if (place == PLACE_STUB)
        note_stub(sampler, sample);
    return is_kept;
}

static uint64_t account_for_kernel(const struct sampling *sampling, struct diagnostics *diagnostics)
{
    struct unsampled_time unsampled = sampling_find_unsampled(sampling);
    uint64_t in_kernel = unsampled.all - unsampled.at_exits;

    diagnostics_forget(diagnostics, "kernel-time-unsampled");
    if (sampling->attributes.exclude_kernel &&
        sampling_is_notable(sampling, in_kernel, unsampled.running))
        diagnostics_warn(diagnostics, "kernel-time-unsampled",
                         "only user code was sampled, so about {nanoseconds:time} of "
                         "{total_nanoseconds:time} is in no row; for the kernel's time too, {}",
                         in_kernel, unsampled.running, SAMPLES_KERNEL_REMEDY);
    return unsampled.all;
}

/* The processor overlaps a probe with the work around it, and samples cannot tell them apart. */
static void judge_probes(const struct sampler *sampler, struct diagnostics *diagnostics)
{
    const struct sampled_times *times = &sampler->times;
    uint64_t in_probes = times->in_probes - times->waiting;
    uint64_t whole = in_probes + times->kept;

    diagnostics_forget(diagnostics, "samples-in-probes");
    if (sampling_is_notable(&sampler->sampling, in_probes, whole) &&
        (in_probes > whole / 2 || times->busiest_stub > whole / 100 * NOTABLE_STUB_PERCENT))
        diagnostics_warn(diagnostics, "samples-in-probes",
                         "{percent:.0}% of the samples fell in probes and are left out, with any "
                         "work that overlapped them, so the most frequent functions may read too "
                         "low; compare with `sonde record samples`",
                         100.0 * (double)in_probes / (double)whole);
}

/* Puts on record the time that the track does not show, or not fully. */
static void account(const struct sampler *sampler)
{
    const struct sampled_times *times = &sampler->times;
    struct catalog *catalog = sampler->sampling.translator.catalog;
    struct diagnostics *diagnostics = diagnostics_of(catalog);
    uint64_t period = sampling_period(&sampler->sampling);
    if (!sampler->sampling.sampled.count)
        return;

    metadata_set(metadata_of(catalog), METADATA_OMITTED,
                 "{probe_nanoseconds:time} in probes, {unprobed_nanoseconds:time} in processes "
                 "without any, {unsampled_nanoseconds:time} unsampled",
                 times->in_probes, times->unprobed,
                 account_for_kernel(&sampler->sampling, diagnostics));
    judge_probes(sampler, diagnostics);

    diagnostics_forget(diagnostics, "stacks-grafted");
    if (sampling_is_notable(&sampler->sampling, times->truncated, times->kept))
        diagnostics_warn(diagnostics, "stacks-grafted",
                         "{count} of {total} stacks lack frames, at [truncated], so the totals of "
                         "untimed callers may be too low; raise --stack-size",
                         times->truncated / period, times->kept / period);
}

static void pause_sampler(struct capture *capture, bool paused)
{
    struct sampler *sampler = sampler_of(capture);

    sampler->is_paused = paused;
    sampler->resumes = sampler->coverage->resumes;
    perf_event_enable(&sampler->sampling.sampled, !paused);
}

static bool flush_sampler(struct capture *capture, struct sink *sink, bool to_now,
                          struct error *error)
{
    struct sampler *sampler = sampler_of(capture);
    if (!sampling_deliver(&sampler->sampling, sampler->coverage->known_until, sink, error))
        return false;

    if (to_now)
        account(sampler);
    return true;
}

static enum step step_sampler(struct stream *stream, struct sink *sink, struct error *error)
{
    struct sampler *sampler = CONTAINER_OF(stream, struct sampler, sampling.capture.stream);
    struct capture *capture = &sampler->sampling.capture;

    /* A program can resume itself from the recorder's pause. */
    if (sampler->is_paused && sampler->resumes != sampler->coverage->resumes)
        pause_sampler(capture, false);
    return flush_sampler(capture, sink, false, error) ? STEP_IDLE : STEP_FAILED;
}

static bool check_rings(const struct sampling *sampling, struct error *error)
{
    if (sampling->rings.rings.items[0].size >=
        FEWEST_IN_RING * (size_t)sampling->attributes.sample_stack_user)
        return true;

    error_set(error, ERROR_LIMIT, "this user may lock too little memory for a perf ring");
    return error_advise(error, "raise kernel.perf_event_mlock_kb or `ulimit -l`");
}

/* With no events open, it goes on as a source that has nothing to say. */
static bool attach_sampler(struct capture *capture, pid_t pid, struct error *error)
{
    struct sampling *sampling = sampling_of(capture);

    if (!(pid ? sampling_attach(sampling, pid, error) : sampling_attach_target(sampling, error)) ||
        !check_rings(sampling, error)) {
        sampling_detach(sampling);
        sampling->translator.type->capabilities |= IS_LEFT_OUT;
        warn_of_absence(capture->stream.catalog, error);
        return true;
    }

    sampling->keeper = ring_keeper_start(&sampling->rings, &sampling->attributes);
    if (!pid)
        perf_event_enable(&sampling->sampled, !sampling->starts_paused);
    return true;
}

static bool begin_sampler(struct capture *capture, struct sink *sink, struct error *error)
{
    (void)sink;
    return !sampling_of(capture)->is_attached || attach_sampler(capture, 0, error);
}

static bool stop_sampler(struct capture *capture, struct sink *sink, struct error *error)
{
    if (!sampling_stop(sampling_of(capture), sink, error))
        return false;

    if (sink)
        account(sampler_of(capture));
    return true;
}

static void close_sampler(struct stream *stream)
{
    struct sampler *sampler = CONTAINER_OF(stream, struct sampler, sampling.capture.stream);

    sampling_free(&sampler->sampling);
    frame_roles_free(&sampler->roles);
    map_free(&sampler->stubs);
    free(sampler);
}

static bool check_sampler(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct samples_settings *settings = untyped;

    if (!plan->has_sampler && (settings->frequency || settings->stack_size)) {
        error_set(error, ERROR_USAGE, "-F and --stack-size are for the sampler, and there is none");
        return error_advise(error,
                            "they go with --adaptive, and not with --no-sampler or --shared");
    }
    if (settings->stack_size > 64 * KIBIBYTE)
        return error_set(error, ERROR_USAGE, "the kernel copies at most 64K of a stack");
    return true;
}

static uint64_t usual_frequency(void)
{
    return MIN(MAX(MOST_SAMPLES_A_SECOND / workers_processor_count(), LOWEST_FREQUENCY),
               USUAL_FREQUENCY);
}

static struct capture *open_sampler(const void *untyped, const struct capture_plan *plan,
                                    struct error *error)
{
    struct samples_settings settings = *(const struct samples_settings *)untyped;
    struct perf_event_attr attributes;

    settings.stacks = STACKS_DWARF;
    settings.event = EVENT_CHOICE_CLOCK;
    settings.frequency = settings.frequency ? settings.frequency : usual_frequency();
    settings.stack_size = settings.stack_size ? settings.stack_size : STACK_SIZE;
    if (!sampled_event_choose(&settings, &attributes, error)) {
        warn_of_absence(plan->catalog, error);
        return NULL;
    }
    attributes.sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
    sampled_event_describe(&settings, &attributes, false, plan->catalog);

    struct sampler *sampler = memory_new(struct sampler);
    struct sampling *sampling = &sampler->sampling;
    sampler->filter = (struct sample_filter){admit, rewrite};
    sampler->coverage = plan->coverage;
    sampler->roles.exclusions = plan->coverage->exclusions;
    sampler->yield_hook = plan->yield_hook;
    sampler->is_paused = plan->starts_paused;
    sampling->capture = (struct capture){
        .stream = {.catalog = plan->catalog, .step = step_sampler, .close = close_sampler},
        .idle_time = IDLE_TIME,
        .attach = attach_sampler,
        .begin = begin_sampler,
        .now = sampling_now,
        .pause = pause_sampler,
        .flush = flush_sampler,
        .end_period = sampling_end_period,
        .forget = sampling_forget,
        .stop = stop_sampler,
    };
    sampling->ring_size =
        sampling_fair_ring_size(RING_SIZE * MAX(settings.stack_size / STACK_SIZE, 1));
    sampling_start(sampling, &attributes, plan);

    struct translator *translator = &sampling->translator;
    sideband_share_symbolizer(&translator->sideband, plan->symbolizer);
    translator->filter = &sampler->filter;
    translator->splits_at_exec = true;
    translator->stacks.hides_kernel = true;
    translator->stacks.marks_lost = true;
    translator->loss_remedy = "lower -F or --stack-size, or raise `ulimit -l`";

    /* Its figures are nanoseconds, and the kernel's time is one frame, wherever it was caught. */
    periods_note_unequal(translator->type);
    translator->type->capabilities &= ~(unsigned)HAS_MASKABLE;
    return &sampling->capture;
}

const struct source sampler_source = {
    .name = "sampler",
    .options = sampler_options,
    .settings_size = sizeof(struct samples_settings),
    .check = check_sampler,
    .open = open_sampler,
};
