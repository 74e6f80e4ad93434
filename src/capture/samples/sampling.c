#include "capture/samples/sampling.h"

#include "capture/perf_event/running.h"
#include "capture/procfs.h"
#include "capture/samples/sampled_event.h"
#include "capture/syscall_stacks.h"
#include "decode/perf/sideband_sweep.h"
#include "os/time.h"
#include "os/workers.h"

#include <time.h>

#define ALL_RINGS_SIZE (256 * MEBIBYTE)
#define SMALLEST_RING_SIZE (512 * KIBIBYTE)

/* A thread that does nothing but switch fills it in a tenth of a second. */
#define WATCH_RING_SIZE (16 * MEBIBYTE)

/* A record has its time a little before it can be read, and switches must be taken in order. */
#define RECORD_DELAY (2 * MILLISECOND)

/* Copies are made longer only as far as a ring still holds this much of a thread's samples. */
#define RING_TIME (60 * MILLISECOND)
#define FEWEST_IN_RING 16

#define MOST_ROUNDS 16

#define NOTABLE_PERCENT 5
#define NOTABLE_SAMPLES 40

void sampling_start(struct sampling *sampling, const struct perf_event_attr *attributes,
                    const struct capture_plan *plan)
{
    sampling->target = plan->target;
    sampling->is_attached = capture_target_is_set(&plan->target);
    sampling->starts_paused = plan->starts_paused;
    sampling->attributes = *attributes;
    sampling->has_samples = attributes->sample_freq;
    if (sampling->has_samples)
        translator_add_type(plan->catalog, attributes, NULL);
    translator_start(&sampling->translator, plan->catalog, plan->images, NULL);
    if (plan->has_inlined)
        sideband_want_inlined(&sampling->translator.sideband);
    if (capture_target_is_wide(&plan->target))
        sampling->translator.meet = running_meet_task;
}

void sampling_add_watch(struct sampling *sampling, struct watch_plan wanted,
                        const struct capture_plan *plan)
{
    struct translator *translator = &sampling->translator;
    size_t ring_size =
        sampling->ring_size ? sampling->ring_size : sampling_fair_ring_size(WATCH_RING_SIZE);
    struct error absence;

    wanted.sees_waits = plan->wants_waits;
    wanted.settings.follows_everyone = plan->target.is_machine;
    wanted.settings.cgroup = plan->target.cgroup_id;
    if (wanted.takes_samples || wanted.sees_waits || wanted.sees_calls)
        sampling->watch = watch_open(wanted, &translator->sideband, ring_size, &absence);
    sampling->unwinds_in_kernel = sampling->watch && wanted.takes_samples;
    if (sampling->unwinds_in_kernel) {
        sampling->attributes.sample_type &= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
        sampling->attributes.sample_stack_user = 0;
    }

    wait_stacks_start(&sampling->wait_stacks, translator);
    translator->lacks_watermark = wanted.sees_waits;
    if (wanted.sees_waits)
        sampling->waits = waits_create(translator, &sampling->wait_stacks, sampling->watch,
                                       !wanted.settings.has_no_stacks);
    if (wanted.sees_waits && !sampling->watch)
        diagnostics_warn(
            diagnostics_of(plan->catalog), "waits-limited",
            "waits have no wakers, and only long ones have stacks, because {reason}; {}",
            watch_absence_cause(&absence), watch_absence_remedy(&absence));

    if (wanted.sees_calls && sampling->watch) {
        sampling->syscall_stacks = plan->syscall_stacks;
        sampling->syscall_stacks->is_filled = true;
        sampling->syscall_stacks->unknown =
            symbolizer_label(translator->sideband.symbolizer, STACK_UNKNOWN);
    }
}

size_t sampling_fair_ring_size(size_t usual)
{
    return MIN(usual, MAX(ALL_RINGS_SIZE / workers_processor_count(), SMALLEST_RING_SIZE));
}

/* How large a ring this user may have is known only once it is mapped. */
static void fit_copies_to_rings(struct sampling *sampling)
{
    struct perf_event_attr *event = &sampling->attributes;
    if (!sampling->fits_copies || !event->sample_stack_user || !sampling->rings.rings.count)
        return;

    uint64_t samples = MAX(event->sample_freq * RING_TIME / SECOND, FEWEST_IN_RING);
    uint64_t size = sampling->rings.rings.items[0].size / samples / KIBIBYTE * KIBIBYTE;
    event->sample_stack_user = (uint32_t)MAX(MIN(size, LONG_COPY_SIZE), event->sample_stack_user);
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
    sideband.context_switch = sampling->waits && !sampling->watch;
    sampling->attributes.enable_on_exec = is_held && !sampling->starts_paused;
    if (!perf_event_open(&sampling->sideband, &sideband, &target, error) ||
        !perf_rings_attach(&sampling->rings, &sampling->sideband, ring_size, error))
        return false;

    fit_copies_to_rings(sampling);
    if (sampling->has_samples &&
        (!perf_event_open(&sampling->sampled, &sampling->attributes, &target, error) ||
         !perf_rings_attach(&sampling->rings, &sampling->sampled, ring_size, error)))
        return false;
    if (sampling->unwinds_in_kernel &&
        !bpf_watcher_take_samples(sampling->watch->watcher, &sampling->sampled, error))
        return false;

    sampling->capture.wakeup = sampling->rings.wakeup;
    sampling->translator.origin = time_now();
    return true;
}

bool sampling_attach_target(struct sampling *sampling, struct error *error)
{
    if (!sampling_attach(sampling, 0, error))
        return false;

    perf_event_enable(&sampling->sideband, true);
    return running_add_target(&sampling->translator.sideband, &sampling->target, error);
}

/* A process that is not yet followed can start another, so this goes on until none is new. */
static void follow_processes(struct sampling *sampling)
{
    struct map followed = {0};

    for (size_t before = SIZE_MAX, round = 0; before != followed.count && round < MOST_ROUNDS;
         round++) {
        AUTO_FREE id_list processes = capture_target_processes(&sampling->target);

        before = followed.count;
        vector_each(pid, &processes) {
            if (!map_get(&followed, *pid))
                watch_follow(sampling->watch, *pid);
            map_put(&followed, *pid, true);
        }
    }
    map_free(&followed);
}

bool sampling_begin(struct sampling *sampling, pid_t command, struct error *error)
{
    if (sampling->watch && command && !watch_follow(sampling->watch, (uint32_t)command))
        return error_set_system(error, "cannot follow process %d", command);
    if (sampling->watch && sampling->target.pids.count)
        follow_processes(sampling);

    /* These can fill a ring while the recorder reads one binary's symbols. */
    if (sampling->attributes.sample_stack_user || (sampling->waits && !sampling->watch)) {
        sampling->keeper = ring_keeper_start(&sampling->rings, &sampling->attributes);
        sampling->capture.wakeup = sampling->keeper ? 0 : sampling->capture.wakeup;
    }

    if (sampling->watch)
        watch_enable(sampling->watch, !sampling->starts_paused);
    if (sampling->waits)
        waits_begin(sampling->waits, sampling->starts_paused);
    if (!command)
        perf_event_enable(&sampling->sampled, !sampling->starts_paused);
    return true;
}

void sampling_pause(struct capture *capture, bool paused)
{
    struct sampling *sampling = sampling_of(capture);

    /* Every switch must be seen for as long as the tracks account for time. */
    if (sampling->watch && !paused)
        watch_enable(sampling->watch, true);
    if (sampling->waits)
        waits_pause(sampling->waits, paused);
    if (sampling->watch && paused)
        watch_enable(sampling->watch, false);
    perf_event_enable(&sampling->sampled, !paused);
}

uint64_t sampling_now(struct capture *capture)
{
    return time_now() - sampling_of(capture)->translator.origin;
}

static bool take_seen(struct sampling *sampling, const struct seen *seen, struct error *error)
{
    struct perf_record record;
    struct perf_sample sample;

    if (seen->sighting.type == SIGHTING_SAMPLE) {
        watch_make_sample(sampling->watch, seen, &record, &sample);
        if (!translator_take_sample(&sampling->translator, &record, &sample, error))
            return false;
        watch_learn(sampling->watch, seen);
    } else if (seen->sighting.type == SIGHTING_CALL) {
        sampling->stack.count = 0;
        wait_stacks_add_seen(&sampling->wait_stacks, sampling->watch, seen, &sampling->stack);
        syscall_stacks_add(sampling->syscall_stacks, seen->origin.tid, seen->origin.time,
                           &sampling->stack);
    } else {
        waits_take_seen(sampling->waits, seen);
    }
    return true;
}

static bool take_record(struct sampling *sampling, const struct perf_record *record,
                        struct error *error)
{
    struct seen seen;
    if (sampling->watch && watch_read(sampling->watch, record, &seen))
        return take_seen(sampling, &seen, error);

    bool is_sideband = record->type != PERF_RECORD_SAMPLE;
    if (sampling->watch && is_sideband)
        code_lists_take(&sampling->watch->lists, record);
    if (!translator_take(&sampling->translator, record, error))
        return false;
    if (sampling->waits && is_sideband)
        waits_take(sampling->waits, record);
    return true;
}

bool sampling_deliver(struct sampling *sampling, uint64_t until, struct sink *sink,
                      struct error *error)
{
    struct perf_record record;

    if (sampling->keeper)
        ring_keeper_drain(sampling->keeper, &sampling->order);
    else
        perf_rings_drain(&sampling->rings, &sampling->attributes, &sampling->order);
    if (sampling->watch)
        watch_drain(sampling->watch, &sampling->order);

    sampling->translator.sink = sink;
    if (sampling->waits)
        sampling->waits->states.sink = sink;
    while (perf_order_next(&sampling->order, until, &record)) {
        if (!take_record(sampling, &record, error))
            return false;
    }

    if (sampling->syscall_stacks)
        sampling->syscall_stacks->known_until = until;
    return translator_flush(&sampling->translator, error) &&
           (!sampling->waits || thread_states_check(&sampling->waits->states, error));
}

bool sampling_step(struct sampling *sampling, struct sink *sink, struct error *error)
{
    uint64_t until = time_now() - (sampling->waits || sampling->syscall_stacks ? RECORD_DELAY : 0);
    if (!sampling_deliver(sampling, until, sink, error))
        return false;

    if (sampling->waits)
        waits_look(sampling->waits, until, false);
    return true;
}

/* What /proc says of a thread holds only if no switch came before it, so a delivery follows. */
bool sampling_flush(struct capture *capture, struct sink *sink, bool to_now, struct error *error)
{
    struct sampling *sampling = sampling_of(capture);
    struct waits *waits = sampling->waits;

    if (waits && to_now) {
        if (!sampling_step(sampling, sink, error))
            return false;
        waits_look(waits, time_now() - RECORD_DELAY, true);
    }

    uint64_t until = time_now() - (waits && !to_now ? RECORD_DELAY : 0);
    if (waits && to_now)
        nanosleep(&(struct timespec){.tv_nsec = RECORD_DELAY}, NULL);
    if (!sampling_deliver(sampling, until, sink, error))
        return false;

    if (waits)
        waits_catch_up(waits, until, to_now);
    return !waits || thread_states_check(&waits->states, error);
}

/*
 * A thread can be sampled after its EXIT, or leave a cgroup before it. A flush has come since these
 * were found to be gone, so no record of theirs is left. A sink that fails will fail again.
 */
static void end_gone_tasks(struct sampling *sampling)
{
    struct translator *translator = &sampling->translator;
    AUTO_FREE struct map still_gone = procfs_find_ended(&sampling->gone);

    map_each(task, &still_gone) {
        uint32_t tid = (uint32_t)task->key;
        struct watched_thread *watched =
            sampling->waits ? thread_states_find(&sampling->waits->states, tid) : NULL;

        if (watched)
            thread_states_end(&sampling->waits->states, tid, watched->since);
        translator_end_task(translator, tid, IGNORED_ERROR);
    }
    if (sampling->watch && still_gone.count)
        code_lists_forget_ended(&sampling->watch->lists);
    map_free(&sampling->gone);
}

void sampling_end_period(struct capture *capture)
{
    end_gone_tasks(sampling_of(capture));
    translator_judge(&sampling_of(capture)->translator);
}

static void forget_code(struct sampling *sampling, const struct map *idle)
{
    struct sideband_sweep sweep = sideband_sweep(&sampling->translator.sideband, idle);

    if (sweep.functions.count)
        vector_free(&sampling->wait_stacks.roles);
    vector_each(image, &sweep.images) {
        unwinder_forget(&sampling->translator.stacks.unwinder, *image);
        unwinder_forget(&sampling->wait_stacks.reader.unwinder, *image);
        if (sampling->watch)
            code_lists_forget_image(&sampling->watch->lists, *image);
        image_close(*image);
    }
    map_free(&sweep.functions);
    vector_free(&sweep.images);
}

void sampling_forget(struct capture *capture, const struct map *idle)
{
    struct sampling *sampling = sampling_of(capture);

    translator_begin_period(&sampling->translator);
    if (idle && sampling->waits)
        thread_states_forget_outsiders(&sampling->waits->states);
    if (idle) {
        sampling->gone = procfs_find_ended(&sampling->translator.sideband.tasks);
        forget_code(sampling, idle);
    }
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

/* The tracks end where they were brought up to, and later records are of no account to them. */
static bool end_waits(struct sampling *sampling, struct sink *sink, struct error *error)
{
    bool ok = !sink || sampling_flush(&sampling->capture, sink, true, error);

    if (sink && ok)
        waits_finish(sampling->waits);
    return ok && (!sink || thread_states_check(&sampling->waits->states, error));
}

bool sampling_stop(struct sampling *sampling, struct sink *sink, struct error *error)
{
    struct translator *translator = &sampling->translator;

    perf_event_enable(&sampling->sampled, false);
    bool ok = !sampling->waits || end_waits(sampling, sink, error);
    perf_event_enable(&sampling->sideband, false);
    translator->lost_in_all = sampled_event_totals(&sampling->sampled).lost;
    if (sampling->watch) {
        watch_enable(sampling->watch, false);
        watch_note_losses(sampling->watch, diagnostics_of(translator->catalog));
        translator->lost_in_all += sampled_event_totals(&sampling->watch->output).lost;
    }
    return ok && (!sink || (sampling_deliver(sampling, time_now(), sink, error) &&
                            translator_finish(translator, sink, error)));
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
    watch_close(sampling->watch);
    waits_free(sampling->waits);
    wait_stacks_free(&sampling->wait_stacks);
    vector_free(&sampling->stack);
    map_free(&sampling->gone);
    perf_order_free(&sampling->order);
    translator_free(&sampling->translator);
}
