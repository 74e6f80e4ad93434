#include "capture/calls/calls.h"

#include "base/units.h"
#include "capture/calls/clocks.h"
#include "capture/calls/losses.h"
#include "capture/calls/patching/patcher.h"
#include "capture/calls/preload.h"
#include "capture/calls/switching.h"
#include "capture/calls/waiters.h"
#include "capture/coverage.h"
#include "capture/table.h"
#include "model/preemption.h"
#include "os/time.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_PACKERS 16

/* What was loaded this recently may not have reached its constructors yet. */
#define STARTING_TIME SECOND

struct calls {
    struct capture capture;
    char *const *command;
    struct clocks clocks;
    struct region region;
    struct symbolizer *symbolizer;
    struct drain drain;
    struct counted_sites counted;
    struct switching switching;
    struct waiters waiters;
    struct descendants descendants;
    struct patcher *patcher;             /* or null */
    const struct capture_target *target; /* null unless it is set */
    bool has_closed;
    text_list absent; /* files whose probes ran unrecorded */
    uint64_t switches;
    bool expects_enclave;
    const struct calls_settings *settings;
};

static struct calls *calls_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct calls, capture);
}

static enum step drain_calls(struct calls *calls, struct sink *sink, enum drain_depth depth,
                             struct error *error)
{
    if (calls->patcher && !patcher_deliver(calls->patcher, sink, depth >= DRAIN_LAST, error))
        return STEP_FAILED;
    if (calls->settings->is_adaptive)
        sink = switching_sink(&calls->switching, sink);
    return drain_step(&calls->drain, sink, depth, error);
}

static enum step step_calls(struct stream *stream, struct sink *sink, struct error *error)
{
    struct calls *calls = CONTAINER_OF(stream, struct calls, capture.stream);
    const struct processes *processes = &calls->drain.context.processes;

    if (calls->patcher && !patcher_serve(calls->patcher))
        return STEP_END;

    clocks_steer(&calls->clocks, &calls->drain);
    yield_hook_run(calls->clocks.soft_clock.hook);
    enum step step = drain_calls(calls, sink, DRAIN_FULL_BLOCKS, error);
    waiters_serve(&calls->waiters);
    descendants_update(&calls->descendants, false);
    calls->capture.idle_time = drain_rest(&calls->drain);
    if (step != STEP_IDLE)
        return step;
    if (calls->settings->place.shared && !calls->command && processes->exits &&
        processes->exits == processes->ever_announced)
        return STEP_END;
    if (!yield_hook_is_set(calls->clocks.soft_clock.hook))
        return STEP_IDLE;

    soft_clock_idle(&calls->clocks.soft_clock);
    return STEP_BUSY;
}

static bool attach_calls(struct capture *capture, pid_t pid, struct error *error)
{
    struct calls *calls = calls_of(capture);

    if (descendants_follow(&calls->descendants, capture->stream.catalog, &calls->clocks.host, pid))
        waiters_advise(&calls->waiters, SONDE_ADVICE_NAMES_KNOWN);
    return !calls->patcher || patcher_follow_command(calls->patcher, pid, error);
}

static bool begin_calls(struct capture *capture, struct sink *sink, struct error *error)
{
    struct calls *calls = calls_of(capture);
    (void)sink;
    if (!calls->target)
        return true;

    capture_target_describe(calls->target, capture->stream.catalog);
    descendants_follow_target(&calls->descendants, capture->stream.catalog, &calls->clocks.host,
                              calls->target);
    return patcher_attach(calls->patcher, error);
}

static uint64_t now_of_calls(struct capture *capture)
{
    return host_clock_now(&calls_of(capture)->clocks.host);
}

static void pause_calls(struct capture *capture, bool paused)
{
    struct calls *calls = calls_of(capture);

    if (calls->patcher)
        patcher_pause(calls->patcher, paused);

    /* Counters run on through a pause, and what they count in it is left out. */
    if (!paused)
        drain_read_counters(&calls->drain, READING_RESUME);
    calls->switches = (calls->switches | 1) + 1 + paused;
    region_store(&calls->region.header->switches, calls->switches);
    processes_switch(&calls->drain.context.processes, paused, now_of_calls(capture));
    if (paused)
        drain_read_counters(&calls->drain, READING_PAUSE);

    clocks_outlast_window(&calls->clocks);
}

static bool flush_calls(struct capture *capture, struct sink *sink, bool to_now,
                        struct error *error)
{
    struct drain *drain = &calls_of(capture)->drain;
    size_t requests = drain->snapshot_requests.count;

    drain_name_threads(drain);
    if (drain_calls(calls_of(capture), sink, to_now ? DRAIN_TO_NOW : DRAIN_EVERYTHING, error) ==
        STEP_FAILED)
        return false;

    if (to_now)
        descendants_account(&calls_of(capture)->descendants, capture->stream.catalog);

    /* A request that came in just now wants events that this look may have missed. */
    if (to_now && drain->snapshot_requests.count == requests)
        drain_acknowledge_snapshot(drain);
    return true;
}

static void forget_in_calls(struct capture *capture, const struct map *idle)
{
    if (idle)
        descendants_forget_ended(&calls_of(capture)->descendants);
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 || errno != ECHILD;
}

static void warn_of_unsampled(const struct unpack_context *context)
{
    const struct catalog *catalog = context->processes.catalog;
    const struct track_type *samples = catalog_find_type(catalog, TRACK_SAMPLES);
    struct spare_name spare;
    if (!samples || samples->capabilities & IS_LEFT_OUT)
        return;

    if (context->processes.has_enclave)
        diagnostics_warn(diagnostics_of(catalog), "enclave-unsampled",
                         "times come from samples, which cannot see into an enclave, so its "
                         "functions have none; record with its --elf, or with --no-sampler");
    else if (context->inlined)
        diagnostics_warn(diagnostics_of(catalog), "inlined-unsampled",
                         "these probes also count inlined functions, such as {function}, but their "
                         "samples go to the function that contains them, so their self and total "
                         "are too low; use their elapsed times, or record with --no-sampler",
                         catalog_function_name(catalog, context->inlined - 1, &spare));
}

/* The kernel adds a process's time to its parent's only once that has waited for it. */
static void note_processor_time(struct catalog *catalog)
{
    struct rusage usage;
    if (has_children() || getrusage(RUSAGE_CHILDREN, &usage) != 0)
        return;

    struct timeval time;
    timeradd(&usage.ru_utime, &usage.ru_stime, &time);
    processor_time_store(metadata_of(catalog),
                         (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND);
}

static void note_outcome(struct calls *calls)
{
    struct unpack_context *context = &calls->drain.context;
    struct catalog *catalog = context->processes.catalog;

    /* A 32-bit probe adds to the low half, which is all of any count that it can reach. */
    uint64_t unreported = region_load(&calls->region.header->unreported);
    losses_explain(&calls->drain);
    if (!region_is_intact(&calls->region, calls->switches))
        unpack_note_damage(context);
    else if (unreported)
        unpack_note_loss(context, unreported);
    if (region_load(&calls->region.header->absentees))
        diagnostics_add_gaps(
            diagnostics_of(catalog),
            MESSAGE("buffer-unmapped", "a process had no address space for the probes' buffer"),
            "raise its ulimit -v, or record with a smaller --buffer", 1, 0);

    descendants_update(&calls->descendants, true);
    descendants_account(&calls->descendants, catalog);
    descendants_warn(&calls->descendants, catalog);
    calls->absent = unrecorded_modules_absent(&calls->descendants.unrecorded,
                                              time_now() - (has_children() ? STARTING_TIME : 0));
    if (context->processes.ever_announced && !calls->patcher)
        preload_note_absent(diagnostics_of(catalog), &calls->absent);
    if (region_load(&calls->region.header->troubles) & SONDE_TROUBLE_OLD_MODULE)
        diagnostics_warn(diagnostics_of(catalog), "old-probe",
                         "some code was linked by an older `sonde cc`, so its probes are slower "
                         "and short calls read too long; link it again");
    if ((calls->switches & 1) && catalog_find_track(catalog, context->processes.type) == NO_TRACK)
        diagnostics_warn(diagnostics_of(catalog), "always-paused",
                         "the recording was paused from start to end");
    if (calls->settings->is_adaptive)
        switching_finish(&calls->switching);
    warn_of_unsampled(context);
    if (!calls->settings->place.shared && calls->command)
        note_processor_time(catalog);
    soft_clock_account(&calls->clocks.soft_clock, catalog);

    if (context->waited)
        metadata_set(metadata_of(catalog), METADATA_WAITED,
                     "{nanoseconds:time} for the recorder, charged to no function",
                     context->waited);
}

/* Probes see `closed` when the switch changes. */
static void close_region(struct calls *calls)
{
    calls->has_closed = true;
    region_store(&calls->region.header->closed, true);
    region_store(&calls->region.header->switches, calls->switches + 2);
    waiters_wake_all(&calls->waiters);
    if (calls->patcher)
        patcher_leave(calls->patcher);
}

static bool stop_calls(struct capture *capture, struct sink *sink, struct error *error)
{
    struct calls *calls = calls_of(capture);
    enum drain_depth depth = !calls->command || has_children() ? DRAIN_LAST : DRAIN_LAST_DEAD;

    yield_hook_run(calls->clocks.soft_clock.hook);
    /* The region is closed last, so that no wait ends in a drop. */
    drain_name_threads(&calls->drain);
    bool ok = !sink || drain_calls(calls, sink, depth, error) != STEP_FAILED;
    if (calls->drain.context.processes.uses_counter)
        soft_clock_count_stalls(&calls->clocks.soft_clock);
    soft_clock_run(&calls->clocks.soft_clock, false);
    if (sink)
        note_outcome(calls);
    close_region(calls);
    return ok;
}

static bool verify_calls(struct capture *capture, struct error *error)
{
    struct calls *calls = calls_of(capture);
    if (calls->patcher)
        return patcher_verify(calls->patcher, error);
    if (calls->drain.context.processes.ever_announced ||
        diagnostics_of(capture->stream.catalog)->gaps.count)
        return true;

    if (calls->settings->place.shared) {
        error_set(error, ERROR_TARGET, "nothing was recorded: no probe attached to %s",
                  calls->settings->place.shared);
        return error_advise(
            error,
            "a Linux program needs `sonde cc`, SONDE_REGION, and the file on a mount where mmap "
            "really shares it and does not copy it (Gramine's untrusted_shm); an enclave must "
            "call sonde_enclave_attach() with the same place and size");
    }

    if (calls->expects_enclave) {
        error_set(error, ERROR_TARGET, "nothing was recorded: no enclave attached");
        return error_advise(error, "the host must load that build, keep SONDE_REGION in its "
                                   "environment, and make an ECALL");
    }

    return preload_explain_silence(calls->command[0], &calls->absent, error);
}

/* A forbidden rdtsc raises SIGSEGV. A forbidden system call, SIGSYS; in strict mode, SIGKILL. */
static const char *advise_on_signal(struct capture *capture, int signal)
{
    const struct calls *calls = calls_of(capture);
    enum sonde_clock clock = clocks_for_probes(&calls->clocks);
    bool may_filter = region_load(&calls->region.header->troubles) & SONDE_TROUBLE_MAY_FILTER;
    bool may_be_ours = signal == SIGSYS ||
                       (may_filter && signal == (clock == SONDE_CLOCK_CPU ? SIGSEGV : SIGKILL));

    return may_be_ours && clock != SONDE_CLOCK_COUNTER
               ? "if it runs well alone, it may forbid reading the clock (seccomp, PR_SET_TSC): "
                 "record with --clock counter"
               : NULL;
}

static void close_calls(struct stream *stream)
{
    struct calls *calls = CONTAINER_OF(stream, struct calls, capture.stream);

    if (calls->patcher && !calls->has_closed)
        close_region(calls);
    patcher_free(calls->patcher);
    if (calls->drain.region)
        drain_free(&calls->drain);
    counted_sites_free(&calls->counted);
    switching_free(&calls->switching);
    soft_clock_free(&calls->clocks.soft_clock);
    descendants_free(&calls->descendants);
    text_list_free(&calls->absent);
    waiters_stop(&calls->waiters);
    region_free(&calls->region);
    text_list_free(&calls->capture.environment);
    free(calls);
}

static bool open_region(struct calls *calls, const struct capture_plan *plan, struct error *error)
{
    const struct calls_settings *settings = calls->settings;
    uint64_t buffer_size = settings->buffer_size ? settings->buffer_size : CALLS_BUFFER_SIZE;
    struct region_plan region = {
        .place = settings->place,
        .buffer_size = MAX(buffer_size, settings->place.size),
        .clock = clocks_for_probes(&calls->clocks),
        .when_full = (enum sonde_when_full)settings->when_full,
        .is_paused = plan->starts_paused,
        .is_adaptive = settings->is_adaptive,
    };

    /* Running far ahead of the recorder only makes more events of what it is about to switch. */
    region.has_short_queue = settings->is_adaptive && !settings->buffer_size &&
                             !settings->kept_timed.count && !settings->place.shared &&
                             settings->when_full == SONDE_WHEN_FULL_WAIT;

    /* As much again, to grow into when there are many threads. */
    region.place.usual_size = 2 * MAX(buffer_size, SONDE_REGION_MIN_SIZE);
    region.place.may_create = plan->command;
    region.place.account = plan->account;
    if (!region.place.directory)
        region.place.directory = CALLS_BUFFER_DIRECTORY;
    if (!region_create(&calls->region, &region, error))
        return false;

    waiters_start(&calls->waiters, &calls->region, settings->place.shared);
    if (calls->region.file.is_exposed)
        diagnostics_warn(diagnostics_of(calls->capture.stream.catalog), "shared-file-exposed",
                         "other users can open {path}, and so read or forge the trace: make it "
                         "yours, with mode 600",
                         settings->place.shared);

    if (calls_are_patched(settings, plan))
        return true;

    /* A launcher has a loader of its own, or runs another machine's code. */
    text_list *environment = &calls->capture.environment;
    vector_push(environment, text_format("SONDE_REGION=%s", calls->region.file.name));
    return settings->no_preload || settings->place.shared || preload_add(environment, error);
}

static void start_draining(struct calls *calls, const struct capture_plan *plan)
{
    const struct calls_settings *settings = calls->settings;

    calls->drain.context.processes = (struct processes){
        .catalog = calls->capture.stream.catalog,
        .images = plan->images,
        .symbolizer = calls->symbolizer,
        .exclusions = &settings->exclusions,
        .observer = &calls->drain.observer.interface,
    };
    size_t packers = settings->packers ? settings->packers : workers_processor_count() / 2;

    if (plan->coverage)
        plan->coverage->exclusions = &settings->exclusions;
    observer_start(&calls->drain.observer, &calls->clocks.host, &calls->clocks.soft_clock,
                   plan->command || calls->target ? &calls->descendants : NULL, plan->coverage);
    calls->drain.observer.user = plan->account ? plan->account->user : geteuid();
    processes_start(&calls->drain.context.processes);
    drain_start(&calls->drain, &calls->region, (enum sonde_when_full)settings->when_full,
                MIN(MAX(packers, 1), MOST_PACKERS));
    clocks_attach(&calls->clocks, &calls->drain, plan->yield_hook, packers > 1);
}

static void start_switching(struct calls *calls, const struct capture_plan *plan)
{
    struct catalog *catalog = calls->capture.stream.catalog;
    const struct sonde_pool_geometry *blocks = &calls->region.geometry.blocks;

    counted_sites_start(&calls->counted, catalog, region_slot(&calls->region, blocks, 0),
                        blocks->slot_shift);
    switching_start(&calls->switching, catalog, calls->settings);
    calls->drain.context.counted = &calls->counted;
    snapshot_conditions_parse(&calls->switching.watched, &plan->snapshot_conditions, IGNORED_ERROR);
    if (!plan->has_sampler)
        diagnostics_warn(diagnostics_of(catalog), "no-sampler", "nothing was sampled: {reason}",
                         calls->settings->no_sampler
                             ? "--no-sampler was given"
                             : "a sampler cannot see into an enclave or another machine");
}

static bool start_patching(struct calls *calls, const struct capture_plan *plan,
                           struct error *error)
{
    calls->patcher =
        patcher_create(calls->settings, plan, &calls->drain, &calls->capture.environment, error);
    calls->drain.observer.patcher = calls->patcher;
    return calls->patcher;
}

static struct capture *open_calls(const void *untyped, const struct capture_plan *plan,
                                  struct error *error)
{
    const struct calls_settings *settings = untyped;
    struct catalog *catalog = plan->catalog;
    catalog_add_type(catalog, track_type_timed(TRACK_CALLS, "calls", UNIT_NANOSECONDS, HAS_TRACE));
    struct calls *calls = memory_new(struct calls);
    calls->settings = settings;
    calls->command = plan->command;
    calls->target = plan->target.pids.count ? &plan->target : NULL;
    calls->switches = plan->starts_paused;
    calls->expects_enclave = calls_expects_enclave(plan->images);
    calls->symbolizer = plan->symbolizer;
    calls->capture = (struct capture){
        .stream = {.catalog = catalog, .step = step_calls, .close = close_calls},
        .follows_descendants = true,
        .attach = attach_calls,
        .begin = begin_calls,
        .advise_on_signal = advise_on_signal,
        .now = now_of_calls,
        .pause = pause_calls,
        .flush = flush_calls,
        .forget = forget_in_calls,
        .stop = stop_calls,
        .verify = verify_calls,
    };

    clocks_start(&calls->clocks, settings, catalog);
    if (!open_region(calls, plan, error)) {
        close_calls(&calls->capture.stream);
        return NULL;
    }
    start_draining(calls, plan);
    if (settings->is_adaptive)
        start_switching(calls, plan);
    if (calls_are_patched(settings, plan) && !start_patching(calls, plan, error)) {
        close_calls(&calls->capture.stream);
        return NULL;
    }
    calls->capture.idle_time = drain_rest(&calls->drain);
    return &calls->capture;
}

const struct source calls_source = {
    .name = "calls",
    .summary = "every function entry and return, from probes that are compiled in or patched in",
    .examples = "sonde record calls -- ./app\n"
                "sonde record calls --patch '*' -- ./app\n"
                "sonde record calls -p 1234 --patch 'malloc@libc' --duration 10s\n"
                "sonde record calls --args parse --ring 16M --snapshot-if 'parse>5ms' -- ./app\n"
                "sonde record calls --ring 64M -o crash.sonde -- ./server\n"
                "sonde record calls --summary -- make check\n"
                "sonde record calls --clock counter --shared /dev/shm/sonde -- gramine-sgx app\n",
    .top_example = "sonde top calls -- ./app\n",
    .options = calls_options,
    .settings_size = sizeof(struct calls_settings),
    .targets = TARGETS_ONE_PROCESS,
    .takes_arguments = true,
    .takes_waits = true,
    .can_lead = true,
    .waits = &waits_source,
    .sampler = &sampler_source,
    .wants_sampler = calls_wants_sampler,
    .check = calls_check,
    .open = open_calls,
    .diagnose = calls_diagnose,
};
