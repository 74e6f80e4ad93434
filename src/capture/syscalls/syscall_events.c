#include "capture/syscalls/syscall_events.h"

#include "model/results.h"

#define NO_THREAD UINT32_MAX
#define ALIVE UINT64_MAX

/* The largest ring is empty after this many helpings. */
#define MOST_HELPINGS 4096

/* A thread, for as long as it runs one program: a host sees a new thread after an exec. */
struct traced_thread {
    struct task_ids ids;
    char name[TASK_NAME_SIZE];
    uint64_t birth;
    uint64_t death;        /* or ALIVE */
    uint64_t latest_start; /* of a call, on the tracer's clock */

    VECTOR(struct record) calls; /* their times are on the events' clock */
    size_t next;

    uint32_t thread;
    uint64_t time;   /* of the last event that was passed on */
    bool is_hosted;  /* the thread is the host's */
    bool is_in_call; /* an enter has been passed on, and not yet its end */
};

static struct traced_thread *add_strand(struct syscall_events *events, struct task_ids ids,
                                        uint64_t birth)
{
    struct traced_thread *strand = memory_new(struct traced_thread);

    *strand =
        (struct traced_thread){.ids = ids, .birth = birth, .death = ALIVE, .thread = NO_THREAD};
    vector_push(&events->strands, strand);
    return strand;
}

static uint64_t event_time(const struct syscall_events *events, uint64_t time)
{
    double age = (double)(int64_t)(events->origin_read_at - time);
    uint64_t origin = events->origin - (uint64_t)(int64_t)(age * events->drift);

    return (int64_t)(time - origin) > 0 ? time - origin : 0;
}

static void take_record(void *context, const struct record *record)
{
    struct syscall_events *events = context;
    struct traced_thread *strand = map_get_pointer(&events->by_tid, record->ids.tid);

    /* It may have been announced before, or have ended while it was being looked at. */
    if (record->type == RECORD_UNDER_WAY && (!strand || record->start <= strand->latest_start))
        return;

    if (!strand) {
        strand = add_strand(events, record->ids, event_time(events, record->end));
        map_put(&events->by_tid, record->ids.tid, (uintptr_t)strand);
    }

    if (record->type == RECORD_CALL || record->type == RECORD_UNDER_WAY) {
        struct record call = *record;
        call.is_announced = call.start == strand->latest_start;
        strand->latest_start = call.start;
        call.start = event_time(events, call.start);
        call.end = event_time(events, call.end);
        vector_push(&strand->calls, call);
    } else if (record->type == RECORD_NAME) {
        memcpy(strand->name, record->name, sizeof(strand->name));
        if (strand->thread != NO_THREAD && !strand->is_hosted)
            catalog_name_thread(events->names->catalog, strand->thread, strand->name);
    } else if (record->type != RECORD_EXEC || events->has_host ||
               record->ids.tid != record->ids.pid) {
        strand->death = event_time(events, record->end);
        map_remove(&events->by_tid, record->ids.tid);
    }
}

bool syscall_events_listen(struct syscall_events *events)
{
    return bpf_tracer_take_records(events->names->tracer, take_record, events);
}

void syscall_events_catch_up(struct syscall_events *events)
{
    for (int i = 0; i < MOST_HELPINGS && syscall_events_listen(events); i++)
        continue;
}

static void emit(struct traced_thread *strand, unsigned kind, uint32_t id, uint64_t time,
                 const struct detail *detail, struct batcher *output)
{
    strand->time = MAX(strand->time, time);
    batcher_add_detailed(output, kind, id, strand->time, detail);
}

/*
 * A host's thread has its cost for each probe, and the tracer's is stated as so many more of
 * those. The enter or the leave that follows counts as one.
 */
static void charge(const struct syscall_catalog *names, struct traced_thread *strand, double cost,
                   uint64_t time)
{
    uint32_t each = names->catalog->threads.items[strand->thread].probe_cost;
    uint32_t probes = strand->is_hosted && each ? (uint32_t)(cost * COST_SCALE / each + 0.5) : 0;

    if (probes > 1)
        emit(strand, EVENT_TICK, probes - 1, time, NULL, names->output);
}

/* The record of its end was lost. */
static void abandon_call(struct traced_thread *strand, struct batcher *output)
{
    if (strand->is_in_call)
        emit(strand, EVENT_POP, 0, 0, NULL, output);
    strand->is_in_call = false;
}

static void enter_call(struct syscall_catalog *names, struct traced_thread *strand,
                       const struct record *call)
{
    abandon_call(strand, names->output);
    if (call->follows_gap)
        emit(strand, EVENT_SKIP, SKIP_GAP, call->start, NULL, names->output);

    charge(names, strand, bpf_tracer_cost(names->tracer).outside, call->start);
    emit(strand, EVENT_ENTER, syscall_catalog_function(names, call->call), call->start, NULL,
         names->output);
}

static void put_call(struct syscall_catalog *names, struct traced_thread *strand,
                     const struct record *call)
{
    bool is_timed = call->outcome == OUTCOME_RETURNED;
    uint64_t values[RESULT_VALUES] = {
        [RESULT_OUTCOME] = call->outcome,
        [RESULT_ERROR] = call->error,
        [RESULT_RETURNED] = call->returned,
    };

    if (!call->is_announced || !strand->is_in_call)
        enter_call(names, strand, call);
    strand->is_in_call = call->type == RECORD_UNDER_WAY;
    if (strand->is_in_call) {
        emit(strand, EVENT_TICK, 0, call->end, NULL, names->output);
        return;
    }

    if (is_timed)
        charge(names, strand, bpf_tracer_cost(names->tracer).inside, call->end);
    emit(strand, is_timed ? EVENT_LEAVE : EVENT_POP, 0, call->end,
         &(struct detail){.values = values, .value_count = RESULT_VALUES}, names->output);
}

/* No probe runs during a call, so its middle places it even if the two clocks differ a little. */
static const struct record *next_call_before(struct traced_thread *strand, uint64_t time)
{
    if (strand->next == strand->calls.count)
        return NULL;

    const struct record *call = &strand->calls.items[strand->next];
    if (call->start + (call->end - call->start) / 2 > time)
        return NULL;

    strand->next++;
    return call;
}

static void forget_delivered(struct traced_thread *strand)
{
    if (!strand->next || strand->next < strand->calls.count / 2)
        return;

    vector_drop_leading(&strand->calls, strand->next);
    strand->next = 0;
}

static bool end_thread(const struct traced_thread *strand, struct sink *sink, struct error *error)
{
    return strand->thread == NO_THREAD ||
           sink->take(sink, &(struct batch){.thread = strand->thread, .ends_thread = true}, error);
}

/* The youngest with the thread's id that was there at its first event; or null. */
static struct traced_thread *find_strand(const struct syscall_events *events,
                                         const struct batch *batch)
{
    uint64_t tid = events->names->catalog->threads.items[batch->thread].tid;

    for (size_t i = events->strands.count; batch->count && i-- > 0;) {
        struct traced_thread *strand = events->strands.items[i];
        if (strand->ids.own_tid == tid && strand->birth <= batch->events[0].time)
            return strand->is_hosted ? NULL : strand;
    }
    return NULL;
}

/* Calls in time that the host skips are the probe's own, or have no known caller. */
static void drop_calls(struct syscall_events *events, struct traced_thread *strand,
                       const struct event *skip)
{
    uint64_t count = 0;

    while (!strand->is_in_call && next_call_before(strand, skip->time))
        count++;
    if (count && skip->id == SKIP_GAP)
        catalog_add_gaps(events->names->catalog, "system calls fell in a gap between probes",
                         "record with --when-full wait", 1, count);
}

/* Where the host begins to close the frames of a thread that has ended, at a time that it guessed.
 */
static size_t closing_index(const struct batch *batch)
{
    size_t index = batch->count;

    while (batch->ends_thread && index &&
           (batch->events[index - 1].kind == EVENT_UNWIND ||
            batch->events[index - 1].kind == EVENT_POP))
        index--;
    return index;
}

bool syscall_events_weave(struct syscall_events *events, const struct batch *batch,
                          struct sink *sink, struct error *error)
{
    struct syscall_catalog *names = events->names;

    /* A call's record is sent before its thread runs another probe. */
    syscall_events_catch_up(events);

    struct traced_thread *strand = map_get_pointer(&events->by_thread, batch->thread);
    if (!strand) {
        strand = find_strand(events, batch);
        if (!strand)
            return sink->take(sink, batch, error);
        if (!end_thread(strand, sink, error))
            return false;

        strand->thread = batch->thread;
        strand->is_hosted = true;
        map_put(&events->by_thread, batch->thread, (uintptr_t)strand);
    }

    size_t closing = closing_index(batch);
    batcher_begin(names->output, sink, strand->thread, 0);
    for (size_t i = 0; i < batch->count; i++) {
        const struct event *event = &batch->events[i];
        uint64_t until = i < closing ? event->time : UINT64_MAX;

        if (event->kind == EVENT_SKIP)
            drop_calls(events, strand, event);
        for (const struct record *call; (call = next_call_before(strand, until));)
            put_call(names, strand, call);
        if (event->kind != EVENT_TICK && event->kind != EVENT_SKIP)
            abandon_call(strand, names->output);

        /* The host can only guess when a thread died or ran another program. */
        emit(strand, event->kind, event->id, MIN(event->time, strand->death),
             event_detail(batch, event), names->output);
    }

    /* The thread stays open for the calls that it makes on its way out. */
    if (batch->ends_thread)
        map_remove(&events->by_thread, batch->thread);
    forget_delivered(strand);
    return batcher_finish(names->output, false, error);
}

static bool release_strand(struct syscall_catalog *names, struct traced_thread *strand,
                           uint64_t time, struct sink *sink, struct error *error)
{
    const struct record *call = next_call_before(strand, time);
    if (!call)
        return true;

    if (strand->thread == NO_THREAD)
        strand->thread =
            syscall_catalog_add_thread(names, strand->ids.pid, strand->ids.tid, strand->name);
    batcher_begin(names->output, sink, strand->thread, 0);
    for (; call; call = next_call_before(strand, time))
        put_call(names, strand, call);
    forget_delivered(strand);
    return batcher_finish(names->output, false, error);
}

static void free_strand(struct traced_thread *strand)
{
    vector_free(&strand->calls);
    free(strand);
}

bool syscall_events_release(struct syscall_events *events, uint64_t time, struct sink *sink,
                            struct error *error)
{
    size_t kept = 0;
    bool ok = true;

    vector_each(entry, &events->strands) {
        struct traced_thread *strand = *entry;
        ok = ok && release_strand(events->names, strand, time, sink, error);

        if (strand->death != ALIVE && strand->next == strand->calls.count &&
            !map_get(&events->by_thread, strand->thread)) {
            ok = ok && end_thread(strand, sink, error);
            free_strand(strand);
        } else {
            events->strands.items[kept++] = strand;
        }
    }
    events->strands.count = kept;
    return ok;
}

void syscall_events_free(struct syscall_events *events)
{
    vector_each(strand, &events->strands)
        free_strand(*strand);
    vector_free(&events->strands);
    map_free(&events->by_tid);
    map_free(&events->by_thread);
}
