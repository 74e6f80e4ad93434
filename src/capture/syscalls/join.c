/* `record calls --syscalls`: a capture that stands between the recorder and another. */
#include "capture/syscalls/syscall_events.h"
#include "capture/syscalls/syscalls.h"

#define CLOCK_READINGS 8

/* Over less time than this, the readings' own error would swamp the drift. */
#define SHORTEST_BASELINE (10 * MILLISECOND)

/*
 * A probe that waits for the recorder says so only afterwards. Until then its sleeps look like the
 * program's own, so a call that no later event has placed is held this long.
 */
#define GRACE_TIME (250 * MILLISECOND)

struct join {
    struct capture capture;
    struct capture *host;
    struct syscall_catalog names;
    struct syscall_events events;
    uint64_t first_origin;
    uint64_t first_read_at;

    struct sink sink; /* what the host delivers to */
    struct sink *output;
};

static struct join *join_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct join, capture);
}

/* The clocks drift apart by microseconds a second, so this is done before each look at the ring. */
static void pair_clocks(struct join *join)
{
    struct syscall_events *events = &join->events;
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t before = bpf_tracer_now(join->names.tracer);
        uint64_t theirs = join->host->now(join->host);
        uint64_t width = bpf_tracer_now(join->names.tracer) - before;
        if (width < narrowest) {
            narrowest = width;
            events->origin_read_at = before + width / 2;
            events->origin = events->origin_read_at - theirs;
        }
    }

    if (!join->first_read_at) {
        join->first_read_at = events->origin_read_at;
        join->first_origin = events->origin;
    }
    uint64_t baseline = events->origin_read_at - join->first_read_at;
    if (baseline >= SHORTEST_BASELINE)
        events->drift = (double)(int64_t)(events->origin - join->first_origin) / (double)baseline;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct join *join = CONTAINER_OF(sink, struct join, sink);
    return syscall_events_weave(&join->events, batch, join->output, error);
}

static struct sink *sink_for_host(struct join *join, struct sink *output)
{
    pair_clocks(join);
    join->output = output;
    return output ? &join->sink : NULL;
}

static enum step step_join(struct stream *stream, struct sink *sink, struct error *error)
{
    struct join *join = CONTAINER_OF(stream, struct join, capture.stream);
    struct stream *host = &join->host->stream;

    enum step step = host->step(host, sink_for_host(join, sink), error);
    return syscall_events_listen(&join->events) && step == STEP_IDLE ? STEP_BUSY : step;
}

static const char *advise_on_signal(struct capture *capture, int signal)
{
    struct capture *host = CONTAINER_OF(capture, struct join, capture)->host;
    return host->advise_on_signal ? host->advise_on_signal(host, signal) : NULL;
}

static bool attach_join(struct capture *capture, pid_t pid, struct error *error)
{
    struct join *join = join_of(capture);

    return (!join->host->attach || join->host->attach(join->host, pid, error)) &&
           bpf_tracer_follow_child(join->names.tracer, pid, TASK_BEFORE_EXEC, error);
}

static uint64_t now_of_join(struct capture *capture)
{
    struct capture *host = join_of(capture)->host;
    return host->now(host);
}

/* The tracer runs only while the host does, so that each call has its caller. */
static void pause_join(struct capture *capture, bool paused)
{
    struct join *join = join_of(capture);

    bpf_tracer_pause(join->names.tracer, true);
    join->host->pause(join->host, paused);
    bpf_tracer_pause(join->names.tracer, paused);
}

static bool flush_join(struct capture *capture, struct sink *sink, bool to_now, struct error *error)
{
    struct join *join = join_of(capture);

    /* Otherwise the host would give the time so far of a blocked call to its caller. */
    if (to_now)
        bpf_tracer_peek(join->names.tracer);

    uint64_t now = now_of_join(capture);
    if (!join->host->flush(join->host, sink_for_host(join, sink), to_now, error))
        return false;

    syscall_catalog_note_losses(&join->names);
    syscall_events_catch_up(&join->events);
    return syscall_events_release(&join->events, to_now ? now : now - MIN(now, GRACE_TIME), sink,
                                  error);
}

static bool stop_join(struct capture *capture, struct sink *sink, struct error *error)
{
    struct join *join = join_of(capture);

    bpf_tracer_finish(join->names.tracer);
    if (!join->host->stop(join->host, sink_for_host(join, sink), error))
        return false;
    if (!sink)
        return true;

    syscall_catalog_note_losses(&join->names);
    syscall_events_catch_up(&join->events);
    return syscall_events_release(&join->events, UINT64_MAX, sink, error);
}

static bool verify_join(struct capture *capture, struct error *error)
{
    struct capture *host = join_of(capture)->host;
    return !host->verify || host->verify(host, error);
}

static void close_join(struct stream *stream)
{
    struct join *join = CONTAINER_OF(stream, struct join, capture.stream);

    syscall_events_free(&join->events);
    syscall_catalog_free(&join->names);
    join->host->stream.close(&join->host->stream);
    free(join);
}

struct capture *syscalls_join(struct capture *inner, const struct capture_plan *plan,
                              struct error *error)
{
    struct catalog *catalog = inner->stream.catalog;
    struct tracer_settings settings = {.keeps_events = true, .tells_of_tasks = true};
    struct join *join = memory_new(struct join);

    join->host = inner;
    join->sink.take = take_batch;
    join->events = (struct syscall_events){.names = &join->names, .has_host = true};
    join->capture = (struct capture){
        .stream = {.catalog = catalog, .step = step_join, .close = close_join},
        .environment = inner->environment,
        .idle_time = inner->idle_time,
        .wakeup = inner->wakeup,
        .follows_descendants = inner->follows_descendants,
        .attach = attach_join,
        .advise_on_signal = advise_on_signal,
        .now = now_of_join,
        .pause = pause_join,
        .flush = flush_join,
        .stop = stop_join,
        .verify = verify_join,
    };
    if (!syscall_catalog_start(&join->names, catalog, &settings, SYSCALL_EVENTS_RING_SIZE, error)) {
        close_join(&join->capture.stream);
        return NULL;
    }

    catalog->capabilities |= HAS_RESULTS;
    bpf_tracer_pause(join->names.tracer, plan->starts_paused);
    return &join->capture;
}
