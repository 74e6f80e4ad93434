/* The follower that records the waits of a program with probes, with its frames named as theirs. */
#include "capture/coverage.h"
#include "capture/samples/sampling.h"
#include "capture/table.h"

#include <time.h>

#define IDLE_TIME (20 * MILLISECOND)
#define RING_SIZE MEBIBYTE

struct probed_waits {
    struct sampling sampling;
    struct frame_roles roles;
    struct exclusions no_exclusions;
};

static void warn_of_absence(struct catalog *catalog, const struct error *error)
{
    diagnostics_forget(diagnostics_of(catalog), "waits-limited");
    diagnostics_warn(diagnostics_of(catalog), "no-waits", "waits were not recorded: {reason}{}{}",
                     error->cause, *error->remedy ? "; " : "", error->remedy);
}

/* With no events open, it goes on as a source that has nothing to say. */
static bool attach_waits(struct capture *capture, pid_t pid, struct error *error)
{
    struct sampling *sampling = sampling_of(capture);

    if (!(pid ? sampling_attach(sampling, pid, error) : sampling_attach_target(sampling, error)) ||
        !sampling_begin(sampling, pid, error)) {
        sampling_detach(sampling);
        sampling->waits->states.type->capabilities |= IS_LEFT_OUT;
        warn_of_absence(capture->stream.catalog, error);
    }
    return true;
}

static bool begin_waits(struct capture *capture, struct sink *sink, struct error *error)
{
    (void)sink;
    return !sampling_of(capture)->is_attached || attach_waits(capture, 0, error);
}

static enum step step_waits(struct stream *stream, struct sink *sink, struct error *error)
{
    struct sampling *sampling = CONTAINER_OF(stream, struct sampling, capture.stream);
    return sampling_step(sampling, sink, error) ? STEP_IDLE : STEP_FAILED;
}

static bool stop_waits(struct capture *capture, struct sink *sink, struct error *error)
{
    return sampling_stop(sampling_of(capture), sink, error);
}

static void close_waits(struct stream *stream)
{
    struct probed_waits *waits = CONTAINER_OF(stream, struct probed_waits, sampling.capture.stream);

    sampling_free(&waits->sampling);
    frame_roles_free(&waits->roles);
    free(waits);
}

static struct capture *open_waits(const void *settings, const struct capture_plan *plan,
                                  struct error *error)
{
    struct perf_event_attr dummy = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    (void)settings;

    dummy.exclude_kernel = dummy.use_clockid = 1;
    dummy.clockid = CLOCK_MONOTONIC;
    int failure = perf_event_try(&dummy);
    if (failure || !(plan->command || plan->target.pids.count)) {
        if (failure)
            perf_event_explain(failure, error);
        else
            error_set(error, ERROR_USAGE, "there is no command to follow");
        warn_of_absence(plan->catalog, error);
        return NULL;
    }

    struct probed_waits *waits = memory_new(struct probed_waits);
    struct sampling *sampling = &waits->sampling;
    sampling->capture = (struct capture){
        .stream = {.catalog = plan->catalog, .step = step_waits, .close = close_waits},
        .idle_time = IDLE_TIME,
        .attach = attach_waits,
        .begin = begin_waits,
        .now = sampling_now,
        .pause = sampling_pause,
        .flush = sampling_flush,
        .end_period = sampling_end_period,
        .forget = sampling_forget,
        .stop = stop_waits,
    };
    sampling_start(sampling, &dummy, plan);
    sideband_share_symbolizer(&sampling->translator.sideband, plan->symbolizer);
    sampling->translator.splits_at_exec = true;
    sampling->translator.loss_remedy = "leave out --waits, or give the recorder a processor";
    sampling_add_watch(sampling, (struct watch_plan){0}, plan);
    sampling->ring_size = sampling_fair_ring_size(RING_SIZE);

    waits->roles.exclusions = plan->coverage ? plan->coverage->exclusions : &waits->no_exclusions;
    sampling->wait_stacks.probed = &waits->roles;
    return &sampling->capture;
}

const struct source waits_source = {.name = "waits", .open = open_waits};
