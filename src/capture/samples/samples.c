/* The `samples` source: user and kernel stacks, from perf_event. */
#include "capture/perf_event/rings.h"
#include "capture/perf_event/running.h"
#include "capture/procfs.h"
#include "capture/samples/sampled_event.h"
#include "capture/table.h"
#include "decode/perf/translate.h"
#include "model/periods.h"
#include "os/time.h"
#include "os/workers.h"

/* Short, since a binary with no build id has to be read before another takes its path. */
#define IDLE_TIME (20 * MILLISECOND)

/* A ring lasts while the recorder reads a large binary's symbols: about a second at 4 kHz. */
#define RING_SIZE (2 * MEBIBYTE)
#define DWARF_RING_SIZE (32 * MEBIBYTE)
#define ALL_RINGS_SIZE (256 * MEBIBYTE)
#define SMALLEST_RING_SIZE (512 * KIBIBYTE)

#define SETTING(member) offsetof(struct samples_settings, member)

static const struct option_spec samples_options[] = {
    {"frequency", 'F', OPTION_COUNT, SETTING(frequency), "HZ",
     "samples a second, of each running thread (default: 4000)"},
    {"kernel", 0, OPTION_FLAG, SETTING(is_kernel_only), NULL,
     "only what the kernel does for it, with the user code that asked"},
    {"user", 0, OPTION_FLAG, SETTING(is_user_only), NULL, "only its own code"},
    {"stacks", 0, OPTION_CHOICE, SETTING(stacks), "fp|dwarf|none",
     "dwarf is for code without frame pointers (default: fp)"},
    {"stack-size", 0, OPTION_SIZE, SETTING(stack_size), "SIZE",
     "how much of the stack dwarf looks at, up to 64K (default: 16K)"},
    {"event", 0, OPTION_CHOICE, SETTING(event), "auto|cycles|cpu-clock",
     "(default: cycles, where there is a counter)"},
    {"buffer", 0, OPTION_SIZE, SETTING(buffer_size), "SIZE",
     "each processor's ring (default: 2M, or 32M for dwarf)"},
    {0},
};

struct samples {
    struct capture capture;
    struct samples_settings settings;
    bool is_attached; /* to a process that was running already */
    bool starts_paused;

    struct perf_event_attr attributes;
    perf_event sampled;
    perf_event sideband; /* apart, so that mappings are still heard of during a pause */
    struct perf_rings rings;
    struct perf_order order;
    struct translator translator;
};

static struct samples *samples_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct samples, capture);
}

static size_t choose_ring_size(const struct samples_settings *settings)
{
    size_t usual = settings->stacks == STACKS_DWARF ? DWARF_RING_SIZE : RING_SIZE;
    size_t fair = MAX(ALL_RINGS_SIZE / workers_processor_count(), SMALLEST_RING_SIZE);

    return settings->buffer_size ? settings->buffer_size : MIN(usual, fair);
}

static bool open_events(struct samples *samples, pid_t pid, struct error *error)
{
    struct perf_target target = {
        .pid = pid, .is_running = samples->is_attached, .catalog = samples->capture.stream.catalog};
    struct perf_event_attr sideband = perf_event_describe_sideband(&samples->attributes);
    size_t ring_size = choose_ring_size(&samples->settings);
    bool is_held = !samples->is_attached;

    /* A user's ring may be as small as SMALLEST_RING_SIZE, whatever was asked for. */
    sideband.watermark = 1;
    sideband.wakeup_watermark = (uint32_t)MIN(ring_size, SMALLEST_RING_SIZE) / 2;
    sideband.enable_on_exec = is_held;
    samples->attributes.enable_on_exec = is_held && !samples->starts_paused;
    if (!perf_event_open(&samples->sideband, &sideband, &target, error) ||
        !perf_rings_attach(&samples->rings, &samples->sideband, ring_size, error) ||
        !perf_event_open(&samples->sampled, &samples->attributes, &target, error) ||
        !perf_rings_attach(&samples->rings, &samples->sampled, ring_size, error))
        return false;

    samples->capture.wakeup = samples->rings.wakeup;
    samples->translator.origin = time_now();
    return true;
}

static bool attach_command(struct capture *capture, pid_t pid, struct error *error)
{
    struct samples *samples = samples_of(capture);

    /* These take a tenth of a second to read, in which the command's binary could be replaced. */
    if (!samples->attributes.exclude_kernel)
        image_cache_running_kernel(samples->translator.sideband.images, IGNORED_ERROR);
    return open_events(samples, pid, error);
}

static bool attach_process(struct samples *samples, pid_t pid, struct error *error)
{
    if (!open_events(samples, pid, error)) {
        if (error->code == ERROR_PERMISSION)
            error_advise(error, "only its owner or root may sample process %d", pid);
        return false;
    }

    perf_event_enable(&samples->sideband, true);
    if (!running_add_process_tree(&samples->translator.sideband, pid, error))
        return false;
    perf_event_enable(&samples->sampled, !samples->starts_paused);
    metadata_set(metadata_of(samples->capture.stream.catalog), METADATA_PROCESS, "{pid:plain}",
                 pid);
    return true;
}

/* Whatever led up to a record that is older than the start of the drain has been drained too. */
static bool deliver(struct samples *samples, struct sink *sink, struct error *error)
{
    uint64_t limit = time_now();

    perf_rings_drain(&samples->rings, &samples->attributes, &samples->order);
    return translator_run(&samples->translator, &samples->order, limit, sink, error);
}

static enum step step_samples(struct stream *stream, struct sink *sink, struct error *error)
{
    struct samples *samples = CONTAINER_OF(stream, struct samples, capture.stream);

    if (!deliver(samples, sink, error))
        return STEP_FAILED;
    return samples->is_attached && perf_event_has_ended(&samples->sideband) ? STEP_END : STEP_IDLE;
}

static uint64_t now_of_samples(struct capture *capture)
{
    return time_now() - samples_of(capture)->translator.origin;
}

static void pause_samples(struct capture *capture, bool paused)
{
    perf_event_enable(&samples_of(capture)->sampled, !paused);
}

static bool flush_samples(struct capture *capture, struct sink *sink, bool to_now,
                          struct error *error)
{
    (void)to_now;
    return deliver(samples_of(capture), sink, error);
}

static bool stop_samples(struct capture *capture, struct sink *sink, struct error *error)
{
    struct samples *samples = samples_of(capture);
    struct translator *translator = &samples->translator;

    perf_event_enable(&samples->sampled, false);
    perf_event_enable(&samples->sideband, false);
    translator->lost_in_all = sampled_event_lost(&samples->sampled, &samples->attributes);
    if (!sink)
        return true;
    if (!deliver(samples, sink, error) || !translator_finish(translator, sink, error))
        return false;

    if (!translator->samples && !translator->lost && !translator->lost_in_all)
        diagnostics_warn(diagnostics_of(translator->catalog), "no-samples",
                         "there are no samples: only running threads are sampled, so give it more "
                         "work, or raise -F");
    return true;
}

static void close_samples(struct stream *stream)
{
    struct samples *samples = CONTAINER_OF(stream, struct samples, capture.stream);

    perf_rings_free(&samples->rings);
    perf_event_close(&samples->sampled);
    perf_event_close(&samples->sideband);
    perf_order_free(&samples->order);
    translator_free(&samples->translator);
    free(samples);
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
    if (plan->pid || plan->command)
        return true;

    error_set(error, ERROR_USAGE, "there is nothing to sample");
    return error_advise(error, "name one, as in `sonde record samples -- ./app` or with -p PID");
}

static struct capture *open_samples(const void *untyped, const struct capture_plan *plan,
                                    struct error *error)
{
    const struct samples_settings *settings = untyped;
    struct perf_event_attr attributes;
    if (!sampled_event_choose(settings, &attributes, error))
        return NULL;

    struct catalog *catalog = plan->catalog;
    struct track_type *type = translator_add_type(catalog, &attributes, NULL);
    struct samples *samples = memory_new(struct samples);
    samples->settings = *settings;
    samples->is_attached = plan->pid;
    samples->starts_paused = plan->starts_paused;
    samples->attributes = attributes;
    samples->capture = (struct capture){
        .stream = {.catalog = catalog, .step = step_samples, .close = close_samples},
        .idle_time = IDLE_TIME,
        .follows_descendants = true,
        .attach = attach_command,
        .now = now_of_samples,
        .pause = pause_samples,
        .flush = flush_samples,
        .stop = stop_samples,
    };

    /* The kernel keeps adjusting a counter's period, to hold the frequency. */
    if (attributes.type == PERF_TYPE_HARDWARE)
        periods_note_unequal(type);
    sampled_event_describe(settings, &attributes, catalog);
    translator_start(&samples->translator, catalog, plan->images, NULL);
    samples->translator.loss_remedy = "lower -F, or raise --buffer";
    if (!attributes.exclude_kernel)
        running_add_kernel(&samples->translator.sideband);

    if (!plan->pid || attach_process(samples, procfs_process_of((pid_t)plan->pid), error))
        return &samples->capture;
    close_samples(&samples->capture.stream);
    return NULL;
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
    .takes_pid = true,
    .can_lead = true,
    .check = check_samples,
    .open = open_samples,
    .diagnose = sampled_event_diagnose,
};
