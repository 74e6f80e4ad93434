#include "capture/recorder.h"

#include "base/escape.h"
#include "capture/control.h"
#include "capture/join.h"
#include "model/exit_status.h"
#include "model/time_span.h"
#include "os/time.h"
#include "symbols/inlining.h"

#include <poll.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* The most that a recorder which is killed can lose. */
#define SYNC_PERIOD (500 * MILLISECOND)

static struct catalog *catalog_of(const struct recorder *recorder)
{
    return recorder->plan.capture.catalog;
}

static void note_circumstances(struct catalog *catalog, char *const *command)
{
    struct utsname system;

    if (command) {
        AUTO_FREE char *line = escape_command(command);
        metadata_set(metadata_of(catalog), METADATA_COMMAND, "{line}", line);
    }
    time_span_set(metadata_of(catalog), (struct time_span){time_of_day()});
    if (uname(&system) == 0)
        metadata_set(metadata_of(catalog), METADATA_SYSTEM, "{name} {release} {machine}",
                     system.sysname, system.release, system.machine);
}

static bool listen_for_control(struct recorder *recorder, struct error *error)
{
    const struct outfile *file = &recorder->destination.file;

    if (recorder->plan.destination.is_transient)
        return true;

    recorder->listener =
        control_listen(recorder->rotation ? recorder->plan.destination.path : file->path, error);
    if (recorder->listener >= 0 || file->is_direct)
        return true;
    if (error->code == ERROR_BUSY)
        return false;

    capture_notify(&recorder->plan.capture, "%s", error->cause);
    return true;
}

static bool begin_capture(struct recorder *recorder, struct error *error)
{
    struct capture *capture = recorder->capture;

    return !capture->begin || capture->begin(capture, recorder->sink, error);
}

static int launch(struct recorder *recorder, struct error *error)
{
    struct capture *capture = recorder->capture;
    struct child_processes *children = &recorder->children;
    struct child_plan plan = {
        .command = capture->command.count ? capture->command.items : recorder->plan.capture.command,
        .environment = &capture->environment,
        .account = recorder->plan.capture.account,
        .signal_mask = &recorder->signals.original_mask,
        .output = strcmp(recorder->plan.destination.path, "-") == 0 ? STDERR_FILENO : 0,
    };

    if (!child_processes_start(children, &plan, capture->follows_descendants, error))
        return RECORDING_FAILED;
    if ((capture->attach && !capture->attach(capture, children->child.pid, error)) ||
        !begin_capture(recorder, error)) {
        child_abandon(&children->child);
        return RECORDING_FAILED;
    }
    return child_processes_release(children, error);
}

static struct capture *open_sources(const struct recorder_plan *plan, struct error *error)
{
    struct capture *capture = plan->source->open(plan->settings, &plan->capture, error);
    capture_list captures = {0};
    if (!capture)
        return NULL;

    vector_push(&captures, capture);
    vector_each(source, &plan->followers) {
        capture =
            capture ? (*source)->open((*source)->follower_settings, &plan->capture, error) : NULL;
        if (capture)
            vector_push(&captures, capture);
    }

    struct error absence;
    struct capture *sampler =
        capture && plan->capture.has_sampler
            ? plan->source->sampler->open(plan->sampler_settings, &plan->capture, &absence)
            : NULL;
    if (sampler)
        vector_push(&captures, sampler);

    struct capture *waits = capture && plan->capture.wants_waits && plan->source->waits
                                ? plan->source->waits->open(NULL, &plan->capture, &absence)
                                : NULL;
    if (waits)
        vector_push(&captures, waits);

    struct capture *all = join_open(captures, plan->capture.coverage);
    if (!capture)
        all->stream.close(&all->stream);
    return capture ? all : NULL;
}

/* Sources that unwind have obeyed by now. Raw bytes get their frames when they are read. */
static void judge_inlining(struct catalog *catalog)
{
    if (catalog_find_type(catalog, TRACK_INSTRUCTIONS) && !catalog_find_type(catalog, TRACK_CALLS))
        inlining_declare(catalog);
    else if (catalog->types.count && !catalog_find_type(catalog, TRACK_SAMPLES) &&
             !metadata_find(metadata_of(catalog), METADATA_INLINED))
        inlining_warn_of_no_effect(catalog, catalog->types.items[0]);
}

static bool open_destination(struct recorder *recorder, struct error *error)
{
    const struct recorder_plan *plan = &recorder->plan;
    if (!plan->rotation.period)
        return destination_open(&recorder->destination, &plan->destination, error);

    recorder->rotation =
        rotation_create(&plan->rotation, &recorder->destination, &plan->destination);
    return rotation_open(recorder->rotation, error);
}

static bool begin_destination(struct recorder *recorder, struct error *error)
{
    struct rotation *rotation = recorder->rotation;
    bool ok = rotation ? rotation_begin(rotation, catalog_of(recorder), error)
                       : destination_begin(&recorder->destination, catalog_of(recorder), error);

    if (ok)
        recorder->sink = rotation ? rotation_sink(rotation) : recorder->destination.sink;
    return ok;
}

int recorder_start(struct recorder *recorder, const struct recorder_plan *plan, struct error *error)
{
    *recorder = (struct recorder){.plan = *plan, .listener = -1, .stopper = -1};
    recorder->is_paused = plan->capture.starts_paused || plan->delay;
    recorder->plan.capture.starts_paused = recorder->is_paused;
    recorder->plan.capture.catalog = catalog_create();
    recorder->plan.capture.symbolizer =
        symbolizer_create(catalog_of(recorder), plan->capture.images);
    recorder->plan.capture.coverage = plan->capture.has_sampler ? &recorder->coverage : NULL;
    recorder->plan.capture.syscall_stacks = &recorder->syscall_stacks;
    recorder->plan.capture.has_duration = plan->duration;
    recorder->plan.capture.yield_hook = &recorder->destination.yield_hook;
    plan = &recorder->plan;

    if (!open_destination(recorder, error) || !listen_for_control(recorder, error) ||
        !signals_start(&recorder->signals, error))
        return RECORDING_FAILED;

    recorder->capture = open_sources(plan, error);
    if (!recorder->capture)
        return RECORDING_FAILED;

    if (plan->capture.has_inlined)
        judge_inlining(catalog_of(recorder));
    if (recorder->capture->ring_room)
        recorder->destination.plan.ring_size = recorder->capture->ring_room;
    note_circumstances(catalog_of(recorder), plan->capture.command);
    if (!begin_destination(recorder, error))
        return RECORDING_FAILED;

    if (!plan->capture.command && !begin_capture(recorder, error))
        return RECORDING_FAILED;

    int failure = plan->capture.command ? launch(recorder, error) : 0;
    if (!failure && plan->publishes_at_once && !destination_publish(&recorder->destination, error))
        failure = RECORDING_FAILED;
    recorder->start = time_now();
    recorder->span = (struct time_span){time_of_day()};
    recorder->span_start = recorder->start;
    return failure;
}

static void set_paused(struct recorder *recorder, bool paused)
{
    if (paused != recorder->is_paused)
        recorder->capture->pause(recorder->capture, paused);
    recorder->is_paused = paused;
}

/* The time since the last call, or since the start, is that of the file that is being written. */
static void end_span(struct recorder *recorder)
{
    uint64_t now = time_now();

    recorder->span.duration = now - recorder->span_start;
    time_span_set(metadata_of(catalog_of(recorder)), recorder->span);
    recorder->span = (struct time_span){time_of_day()};
    recorder->span_start = now;
}

/* Ends this period's file and begins the next. It answers the connection, if there is one. */
static bool rotate(struct recorder *recorder, int connection, struct error *error)
{
    struct rotation *rotation = recorder->rotation;
    struct capture *capture = recorder->capture;
    bool ok = capture->flush(capture, recorder->sink, true, error);

    if (ok) {
        end_span(recorder);
        if (capture->end_period)
            capture->end_period(capture);
        ok = rotation_finish_file(rotation, error) && rotation_publish_file(rotation, error);
        recorder->sink = NULL;
    }

    AUTO_FREE char *name =
        ok && connection >= 0 ? realpath(rotation_file_name(rotation), NULL) : NULL;
    if (connection >= 0)
        control_answer(connection, ok, !ok ? error->cause : name ? name : "");
    if (!ok)
        return false;

    time_span_set(metadata_of(catalog_of(recorder)), recorder->span);
    if (!rotation_advance(rotation, capture, error))
        return false;

    recorder->sink = rotation_sink(rotation);
    return true;
}

/* A snapshot that cannot be saved is no reason to end the recording. */
static void save_snapshot(struct recorder *recorder, int connection)
{
    struct snapshot_trigger *trigger = &recorder->destination.trigger;
    struct spare_name spare;
    struct error failure;

    AUTO_FREE char *name = destination_snapshot(&recorder->destination, &failure);
    AUTO_FREE char *whole_name = name ? realpath(name, NULL) : NULL;
    if (name && trigger->has_fired)
        capture_notify(&recorder->plan.capture, "saved %s, as %s took %s", name,
                       catalog_function_name(catalog_of(recorder), trigger->function, &spare),
                       units_time((double)trigger->duration).text);
    else
        capture_notify(&recorder->plan.capture, name ? "saved %s" : "no snapshot: %s",
                       name ? name : failure.cause);

    snapshot_trigger_rearm(trigger);
    if (connection >= 0)
        control_answer(connection, whole_name, whole_name ? whole_name : failure.cause);
}

static bool take_snapshot(struct recorder *recorder, int connection, struct error *error)
{
    struct capture *capture = recorder->capture;
    if (recorder->rotation)
        return rotate(recorder, connection, error);

    bool ok = capture->flush(capture, recorder->sink, true, error);
    if (ok)
        save_snapshot(recorder, connection);
    else if (connection >= 0)
        control_answer(connection, false, error->cause);
    return ok;
}

static bool serve_control(struct recorder *recorder, struct error *error)
{
    enum control_request request;
    int connection = control_accept(recorder->listener, &request);
    if (connection < 0)
        return true;

    if (request == CONTROL_SNAPSHOT)
        return take_snapshot(recorder, connection, error);
    if (request == CONTROL_STOP) {
        recorder->stopper = connection;
        recorder->should_stop = true;
    } else {
        set_paused(recorder, request == CONTROL_PAUSE);
        control_answer(connection, true, "");
    }
    return true;
}

/* The command decides what the first interrupt means. The second is for the recorder. */
static void pass_on_interrupt(struct recorder *recorder)
{
    if (!recorder->signals.is_from_terminal)
        child_processes_signal(&recorder->children, recorder->signals.number);
    if (++recorder->interrupts > 1 || !recorder->children.is_running)
        recorder->should_stop = true;
}

static void serve_signals(struct recorder *recorder)
{
    for (enum signal_meaning meaning; (meaning = signals_next(&recorder->signals));) {
        if (meaning == SIGNAL_CHILD)
            child_processes_reap(&recorder->children);
        else if (meaning == SIGNAL_INTERRUPT)
            pass_on_interrupt(recorder);
        else if (!recorder->should_stop)
            set_paused(recorder, meaning == SIGNAL_PAUSE);
    }
}

static bool listen_for(struct recorder *recorder, uint64_t time, struct error *error)
{
    struct watcher *watcher = recorder->plan.watcher;
    struct timespec timeout = {(time_t)(time / SECOND), (long)(time % SECOND)};
    struct pollfd waits[] = {
        {recorder->signals.descriptor, POLLIN, 0},
        {recorder->listener, POLLIN, 0},
        {recorder->capture->wakeup ? recorder->capture->wakeup : -1, POLLIN, 0},
        {watcher ? watcher->descriptor : -1, POLLIN, 0},
    };

    if (ppoll(waits, COUNT_OF(waits), &timeout, NULL) <= 0)
        return true;
    if (waits[0].revents)
        serve_signals(recorder);
    if (watcher && waits[3].revents)
        watcher->attend(watcher, recorder);
    return !waits[1].revents || serve_control(recorder, error);
}

/* What the passing of time calls for. */
struct timers {
    uint64_t next_sync;
    uint64_t next_look;
    uint64_t next_period;
    bool is_delaying;
    bool has_seen_orphans;
    bool has_told_of_orphans;
};

static void tell_of_orphans(struct recorder *recorder, struct timers *timers)
{
    bool has_orphans = recorder->children.has_members && !recorder->children.is_running;

    if (has_orphans && timers->has_seen_orphans && !timers->has_told_of_orphans) {
        capture_notify(&recorder->plan.capture,
                       "%s has ended, but left processes running; recording until they end, or "
                       "Ctrl-C",
                       recorder->children.child.name);
        timers->has_told_of_orphans = true;
    }
    timers->has_seen_orphans = has_orphans;
}

static bool keep_time(struct recorder *recorder, struct timers *timers, struct error *error)
{
    const struct recorder_plan *plan = &recorder->plan;
    struct destination *destination = &recorder->destination;
    uint64_t elapsed = time_now() - recorder->start;

    if (timers->is_delaying && elapsed >= plan->delay) {
        timers->is_delaying = false;
        set_paused(recorder, false);
    }
    if (plan->duration && elapsed >= plan->delay + plan->duration)
        recorder->should_stop = true;
    if (plan->watcher && elapsed >= timers->next_look) {
        timers->next_look = elapsed + plan->watcher->period;
        if (!recorder->capture->flush(recorder->capture, recorder->sink, true, error))
            return false;
        plan->watcher->look(plan->watcher, recorder);
    }
    if (recorder->rotation && elapsed >= timers->next_period && !recorder->should_stop) {
        uint64_t period = plan->rotation.period;
        timers->next_period = elapsed + period - (elapsed - plan->delay) % period;
        if (!rotate(recorder, -1, error))
            return false;
    }
    if (elapsed < timers->next_sync)
        return true;

    timers->next_sync = elapsed + SYNC_PERIOD;
    tell_of_orphans(recorder, timers);
    return recorder->capture->flush(recorder->capture, recorder->sink, false, error) &&
           (!recorder->rotation || rotation_sync(recorder->rotation, error)) &&
           destination_sync(destination, error);
}

static bool has_content(const struct recorder *recorder)
{
    return catalog_of(recorder)->threads.count || catalog_of(recorder)->modules.count;
}

static bool record_until_told(struct recorder *recorder, struct error *error)
{
    struct stream *stream = &recorder->capture->stream;
    struct destination *destination = &recorder->destination;
    struct timers timers = {.next_sync = SYNC_PERIOD,
                            .next_period = recorder->plan.delay + recorder->plan.rotation.period,
                            .is_delaying = recorder->plan.delay};
    bool has_command = recorder->plan.capture.command;

    while (!recorder->should_stop && (!has_command || recorder->children.has_members)) {
        if (destination_should_stop(destination))
            return true;

        enum step step = stream->step(stream, recorder->sink, error);
        if (step == STEP_END || step == STEP_FAILED)
            return step == STEP_END;

        bool wants_snapshot = step == STEP_SNAPSHOT || destination->trigger.has_fired;
        if ((has_content(recorder) && !destination_publish(destination, error)) ||
            (wants_snapshot && !take_snapshot(recorder, -1, error)) ||
            !listen_for(recorder, step == STEP_IDLE ? recorder->capture->idle_time : 0, error) ||
            !keep_time(recorder, &timers, error))
            return false;
    }
    return true;
}

static bool finish_file(struct recorder *recorder, bool ok, struct error *error)
{
    struct rotation *rotation = recorder->rotation;
    struct destination *destination = &recorder->destination;
    struct error later;

    error = ok ? error : &later;
    ok = (rotation ? rotation_finish_file(rotation, error)
                   : destination_finish(destination, error)) &&
         ok;
    if (!ok && !has_content(recorder))
        return false;

    error = ok ? error : &later;
    return (rotation ? rotation_publish_file(rotation, error)
                     : destination_publish(destination, error)) &&
           ok;
}

/* After a failure, whatever can still be saved is. The first error is the one to report. */
static bool finish(struct recorder *recorder, bool ok, struct error *error)
{
    struct capture *capture = recorder->capture;
    struct destination *destination = &recorder->destination;
    const struct writer *writer = &destination->writer;
    struct error later;

    end_span(recorder);

    bool can_take_more = !writer->is_full && !writer->is_broken;
    ok = capture->stop(capture, can_take_more ? recorder->sink : NULL, ok ? error : &later) && ok;
    ok = ok || writer->is_full;
    if (ok && destination->trigger.has_fired)
        save_snapshot(recorder, -1);
    if (ok && capture->verify && !capture->verify(capture, error)) {
        recorder->found_nothing = true;
        ok = false;
    }

    if (recorder->plan.capture.command && !recorder->children.is_running)
        metadata_put(metadata_of(catalog_of(recorder)),
                     exit_status_describe(recorder->children.status));
    return recorder->sink && finish_file(recorder, ok, error);
}

bool recorder_run(struct recorder *recorder, struct error *error)
{
    bool ok = finish(recorder, record_until_told(recorder, error), error);

    recorder->should_stop = true;
    if (recorder->listener >= 0)
        close(recorder->listener);
    recorder->listener = -1;
    if (recorder->stopper >= 0)
        control_answer(recorder->stopper, ok, ok ? "" : error->cause);
    return ok;
}

int recorder_wait(struct recorder *recorder)
{
    struct child_processes *children = &recorder->children;

    if (recorder->plan.terminates)
        child_processes_signal(children, SIGTERM);
    while (children->is_running && recorder->interrupts <= 1) {
        poll(&(struct pollfd){recorder->signals.descriptor, POLLIN, 0}, 1, -1);
        serve_signals(recorder);
    }

    if (children->is_running)
        return 128 + recorder->signals.number;

    int code = child_exit_code(children->status);
    return recorder->plan.terminates && code == 128 + SIGTERM && !recorder->interrupts ? 0 : code;
}

void recorder_free(struct recorder *recorder)
{
    destination_free(&recorder->destination);
    rotation_free(recorder->rotation);
    if (recorder->capture)
        recorder->capture->stream.close(&recorder->capture->stream);
    symbolizer_free(recorder->plan.capture.symbolizer);
    syscall_stacks_free(&recorder->syscall_stacks);
    coverage_free(&recorder->coverage);
    catalog_free(catalog_of(recorder));
    if (recorder->listener >= 0)
        close(recorder->listener);
    if (recorder->signals.descriptor > 0)
        close(recorder->signals.descriptor);
}
