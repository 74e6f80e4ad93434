#include "capture/samples/sampling.h"

#include "capture/perf_event/running.h"
#include "capture/samples/sampled_event.h"
#include "os/time.h"
#include "os/workers.h"

#define ALL_RINGS_SIZE (256 * MEBIBYTE)
#define SMALLEST_RING_SIZE (512 * KIBIBYTE)

#define NOTABLE_PERCENT 5
#define NOTABLE_SAMPLES 40

void sampling_start(struct sampling *sampling, const struct perf_event_attr *attributes,
                    const struct capture_plan *plan)
{
    sampling->target = plan->target;
    sampling->is_attached = capture_target_is_set(&plan->target);
    sampling->starts_paused = plan->starts_paused;
    sampling->attributes = *attributes;
    translator_add_type(plan->catalog, attributes, NULL);
    translator_start(&sampling->translator, plan->catalog, plan->images, NULL);
    if (capture_target_is_wide(&plan->target))
        sampling->translator.meet = running_meet_task;
}

size_t sampling_fair_ring_size(size_t usual)
{
    return MIN(usual, MAX(ALL_RINGS_SIZE / workers_processor_count(), SMALLEST_RING_SIZE));
}

bool sampling_attach(struct sampling *sampling, pid_t pid, struct error *error)
{
    struct perf_target target = {
        .pid = pid, .catalog = sampling->translator.catalog, .chosen = &sampling->target};
    struct perf_event_attr sideband = perf_event_describe_sideband(&sampling->attributes);
    size_t ring_size = sampling->ring_size;
    bool is_held = !sampling->is_attached;

    /* A user's ring may be as small as SMALLEST_RING_SIZE, whatever was asked for. */
    sideband.watermark = 1;
    sideband.wakeup_watermark = (uint32_t)MIN(ring_size, SMALLEST_RING_SIZE) / 2;
    sideband.enable_on_exec = is_held;
    sampling->attributes.enable_on_exec = is_held && !sampling->starts_paused;
    if (!perf_event_open(&sampling->sideband, &sideband, &target, error) ||
        !perf_rings_attach(&sampling->rings, &sampling->sideband, ring_size, error) ||
        !perf_event_open(&sampling->sampled, &sampling->attributes, &target, error) ||
        !perf_rings_attach(&sampling->rings, &sampling->sampled, ring_size, error))
        return false;

    sampling->capture.wakeup = sampling->rings.wakeup;
    sampling->translator.origin = time_now();
    return true;
}

uint64_t sampling_now(struct capture *capture)
{
    return time_now() - sampling_of(capture)->translator.origin;
}

bool sampling_deliver(struct sampling *sampling, uint64_t until, struct sink *sink,
                      struct error *error)
{
    if (sampling->keeper)
        ring_keeper_drain(sampling->keeper, &sampling->order);
    else
        perf_rings_drain(&sampling->rings, &sampling->attributes, &sampling->order);
    return translator_run(&sampling->translator, &sampling->order, until, sink, error);
}

uint64_t sampling_period(const struct sampling *sampling)
{
    return SECOND / sampling->attributes.sample_freq;
}

bool sampling_is_notable(const struct sampling *sampling, uint64_t part, uint64_t whole)
{
    return part >= NOTABLE_SAMPLES * sampling_period(sampling) &&
           part >= whole / 100 * NOTABLE_PERCENT;
}

/* Each new thread's timer starts a whole period, and what it has run of its last one is lost. */
struct unsampled_time sampling_find_unsampled(const struct sampling *sampling)
{
    const struct translator *translator = &sampling->translator;
    struct diagnostics *diagnostics = diagnostics_of(translator->catalog);
    struct event_totals totals = sampled_event_totals(&sampling->sampled);
    uint64_t sampled = translator->periods + totals.lost * sampling_period(sampling);
    struct unsampled_time time = {totals.count, totals.count - MIN(sampled, totals.count)};

    time.at_exits = MIN(time.all, translator->exits * sampling_period(sampling));
    diagnostics_forget(diagnostics, "threads-unsampled");
    if (sampling_is_notable(sampling, time.at_exits, time.running))
        diagnostics_warn(diagnostics, "threads-unsampled",
                         "up to {nanoseconds:time} of {total_nanoseconds:time} was not sampled, as "
                         "{count} threads ended between two samples, so the work of short-lived "
                         "threads and processes, and of their parents, reads too low; raise -F",
                         time.at_exits, time.running, translator->exits);
    return time;
}

bool sampling_stop(struct sampling *sampling, struct sink *sink, struct error *error)
{
    perf_event_enable(&sampling->sampled, false);
    perf_event_enable(&sampling->sideband, false);
    sampling->translator.lost_in_all = sampled_event_totals(&sampling->sampled).lost;
    return !sink || (sampling_deliver(sampling, time_now(), sink, error) &&
                     translator_finish(&sampling->translator, sink, error));
}

void sampling_detach(struct sampling *sampling)
{
    ring_keeper_stop(sampling->keeper);
    sampling->keeper = NULL;
    perf_rings_free(&sampling->rings);
    sampling->rings = (struct perf_rings){0};
    perf_event_close(&sampling->sampled);
    perf_event_close(&sampling->sideband);
}

void sampling_free(struct sampling *sampling)
{
    sampling_detach(sampling);
    perf_order_free(&sampling->order);
    translator_free(&sampling->translator);
}
