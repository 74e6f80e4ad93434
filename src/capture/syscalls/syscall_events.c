#include "capture/syscalls/syscall_events.h"

#include "model/results.h"

#define NO_THREAD UINT32_MAX
#define ALIVE UINT64_MAX

/* The largest ring is empty after this many helpings. */
#define MOST_HELPINGS 4096

/* A thread, for as long as it runs one program: a host sees a new thread after an exec. */
struct strand {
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

static struct strand *add_strand(struct timeline *timeline, struct task_ids ids, uint64_t birth)
{
    struct strand *strand = memory_new(struct strand);

    *strand = (struct strand){.ids = ids, .birth = birth, .death = ALIVE, .thread = NO_THREAD};
    vector_push(&timeline->strands, strand);
    return strand;
}

static uint64_t event_time(const struct timeline *timeline, uint64_t time)
{
    double age = (double)(int64_t)(timeline->origin_read_at - time);
    uint64_t origin = timeline->origin - (uint64_t)(int64_t)(age * timeline->drift);

    return (int64_t)(time - origin) > 0 ? time - origin : 0;
}

static void take_record(void *context, const struct record *record)
{
    struct timeline *timeline = context;
    struct strand *strand = map_get_pointer(&timeline->by_tid, record->ids.tid);

    /* It may have been announced before, or have ended while it was being looked at. */
    if (record->type == RECORD_UNDER_WAY && (!strand || record->start <= strand->latest_start))
        return;

    if (!strand) {
        strand = add_strand(timeline, record->ids, event_time(timeline, record->end));
        map_put(&timeline->by_tid, record->ids.tid, (uintptr_t)strand);
    }

    if (record->type == RECORD_CALL || record->type == RECORD_UNDER_WAY) {
        struct record call = *record;
        call.is_announced = call.start == strand->latest_start;
        strand->latest_start = call.start;
        call.start = event_time(timeline, call.start);
        call.end = event_time(timeline, call.end);
        vector_push(&strand->calls, call);
    } else if (record->type == RECORD_NAME) {
        memcpy(strand->name, record->name, sizeof(strand->name));
        if (strand->thread != NO_THREAD && !strand->is_hosted)
            catalog_name_thread(timeline->scribe->catalog, strand->thread, strand->name);
    } else if (record->type != RECORD_EXEC || timeline->has_host ||
               record->ids.tid != record->ids.pid) {
        strand->death = event_time(timeline, record->end);
        map_remove(&timeline->by_tid, record->ids.tid);
    }
}

bool timeline_listen(struct timeline *timeline)
{
    return tracer_take_records(timeline->scribe->tracer, take_record, timeline);
}

void timeline_catch_up(struct timeline *timeline)
{
    for (int i = 0; i < MOST_HELPINGS && timeline_listen(timeline); i++)
        continue;
}

static void emit(struct strand *strand, unsigned kind, uint32_t id, uint64_t time,
                 const struct detail *detail, struct batcher *output)
{
    strand->time = MAX(strand->time, time);
    batcher_add_detailed(output, kind, id, strand->time, detail);
}

/*
 * A host's thread has its cost for each probe, and the tracer's is stated as so many more of
 * those. The enter or the leave that follows counts as one.
 */
static void charge(const struct scribe *scribe, struct strand *strand, double cost, uint64_t time)
{
    uint32_t each = scribe->catalog->threads.items[strand->thread].probe_cost;
    uint32_t probes = strand->is_hosted && each ? (uint32_t)(cost * COST_SCALE / each + 0.5) : 0;

    if (probes > 1)
        emit(strand, EVENT_TICK, probes - 1, time, NULL, scribe->output);
}

/* The record of its end was lost. */
static void abandon_call(struct strand *strand, struct batcher *output)
{
    if (strand->is_in_call)
        emit(strand, EVENT_SUSPEND, 0, 0, NULL, output);
    strand->is_in_call = false;
}

static void enter_call(struct scribe *scribe, struct strand *strand, const struct record *call)
{
    abandon_call(strand, scribe->output);
    if (call->follows_gap)
        emit(strand, EVENT_SKIP, SKIP_GAP, call->start, NULL, scribe->output);

    charge(scribe, strand, tracer_cost(scribe->tracer).outside, call->start);
    emit(strand, EVENT_ENTER, scribe_function(scribe, call->call), call->start, NULL,
         scribe->output);
}

static void put_call(struct scribe *scribe, struct strand *strand, const struct record *call)
{
    bool is_timed = call->outcome == OUTCOME_RETURNED;
    uint64_t values[RESULT_VALUES] = {
        [RESULT_OUTCOME] = call->outcome,
        [RESULT_ERROR] = call->error,
        [RESULT_RETURNED] = call->returned,
    };

    if (!call->is_announced || !strand->is_in_call)
        enter_call(scribe, strand, call);
    strand->is_in_call = call->type == RECORD_UNDER_WAY;
    if (strand->is_in_call) {
        emit(strand, EVENT_TICK, 0, call->end, NULL, scribe->output);
        return;
    }

    if (is_timed)
        charge(scribe, strand, tracer_cost(scribe->tracer).inside, call->end);
    emit(strand, is_timed ? EVENT_LEAVE : EVENT_SUSPEND, 0, call->end,
         &(struct detail){.values = values, .value_count = RESULT_VALUES}, scribe->output);
}

/* No probe runs during a call, so its middle places it even if the two clocks differ a little. */
static const struct record *next_call_before(struct strand *strand, uint64_t time)
{
    if (strand->next == strand->calls.count)
        return NULL;

    const struct record *call = &strand->calls.items[strand->next];
    if (call->start + (call->end - call->start) / 2 > time)
        return NULL;

    strand->next++;
    return call;
}

static void forget_delivered(struct strand *strand)
{
    if (!strand->next || strand->next < strand->calls.count / 2)
        return;

    vector_drop_leading(&strand->calls, strand->next);
    strand->next = 0;
}

static bool end_thread(const struct strand *strand, struct sink *sink, struct error *error)
{
    return strand->thread == NO_THREAD ||
           sink->take(sink, &(struct batch){.thread = strand->thread, .ends_thread = true}, error);
}

/* The youngest with the thread's id that was there at its first event; or null. */
static struct strand *find_strand(const struct timeline *timeline, const struct batch *batch)
{
    uint64_t tid = timeline->scribe->catalog->threads.items[batch->thread].tid;

    for (size_t i = timeline->strands.count; batch->count && i-- > 0;) {
        struct strand *strand = timeline->strands.items[i];
        if (strand->ids.own_tid == tid && strand->birth <= batch->events[0].time)
            return strand->is_hosted ? NULL : strand;
    }
    return NULL;
}

/* Calls in time that the host skips are the probe's own, or have no known caller. */
static void drop_calls(struct timeline *timeline, struct strand *strand, const struct event *skip)
{
    uint64_t count = 0;

    while (!strand->is_in_call && next_call_before(strand, skip->time))
        count++;
    if (count && skip->id == SKIP_GAP)
        catalog_add_gaps(timeline->scribe->catalog, "system calls fell in a gap between probes",
                         "record with --when-full wait", 1, count);
}

/* Where the host begins to close the frames of a thread that has ended, at a time that it guessed.
 */
static size_t closing_index(const struct batch *batch)
{
    size_t index = batch->count;

    while (batch->ends_thread && index &&
           (batch->events[index - 1].kind == EVENT_UNWIND ||
            batch->events[index - 1].kind == EVENT_SUSPEND))
        index--;
    return index;
}

bool timeline_weave(struct timeline *timeline, const struct batch *batch, struct sink *sink,
                    struct error *error)
{
    struct scribe *scribe = timeline->scribe;

    /* A call's record is sent before its thread runs another probe. */
    timeline_catch_up(timeline);

    struct strand *strand = map_get_pointer(&timeline->by_thread, batch->thread);
    if (!strand) {
        strand = find_strand(timeline, batch);
        if (!strand)
            return sink->take(sink, batch, error);
        if (!end_thread(strand, sink, error))
            return false;

        strand->thread = batch->thread;
        strand->is_hosted = true;
        map_put(&timeline->by_thread, batch->thread, (uintptr_t)strand);
    }

    size_t closing = closing_index(batch);
    batcher_begin(scribe->output, sink, strand->thread, 0);
    for (size_t i = 0; i < batch->count; i++) {
        const struct event *event = &batch->events[i];
        uint64_t until = i < closing ? event->time : UINT64_MAX;

        if (event->kind == EVENT_SKIP)
            drop_calls(timeline, strand, event);
        for (const struct record *call; (call = next_call_before(strand, until));)
            put_call(scribe, strand, call);
        if (event->kind != EVENT_TICK && event->kind != EVENT_SKIP)
            abandon_call(strand, scribe->output);

        /* The host can only guess when a thread died or ran another program. */
        emit(strand, event->kind, event->id, MIN(event->time, strand->death),
             event_detail(batch, event), scribe->output);
    }

    /* The thread stays open for the calls that it makes on its way out. */
    if (batch->ends_thread)
        map_remove(&timeline->by_thread, batch->thread);
    forget_delivered(strand);
    return batcher_finish(scribe->output, false, error);
}

static bool release_strand(struct scribe *scribe, struct strand *strand, uint64_t time,
                           struct sink *sink, struct error *error)
{
    const struct record *call = next_call_before(strand, time);
    if (!call)
        return true;

    if (strand->thread == NO_THREAD)
        strand->thread = scribe_add_thread(scribe, strand->ids.pid, strand->ids.tid, strand->name);
    batcher_begin(scribe->output, sink, strand->thread, 0);
    for (; call; call = next_call_before(strand, time))
        put_call(scribe, strand, call);
    forget_delivered(strand);
    return batcher_finish(scribe->output, false, error);
}

static void free_strand(struct strand *strand)
{
    vector_free(&strand->calls);
    free(strand);
}

bool timeline_release(struct timeline *timeline, uint64_t time, struct sink *sink,
                      struct error *error)
{
    size_t kept = 0;
    bool ok = true;

    vector_each(entry, &timeline->strands) {
        struct strand *strand = *entry;
        ok = ok && release_strand(timeline->scribe, strand, time, sink, error);

        if (strand->death != ALIVE && strand->next == strand->calls.count &&
            !map_get(&timeline->by_thread, strand->thread)) {
            ok = ok && end_thread(strand, sink, error);
            free_strand(strand);
        } else {
            timeline->strands.items[kept++] = strand;
        }
    }
    timeline->strands.count = kept;
    return ok;
}

void timeline_free(struct timeline *timeline)
{
    vector_each(strand, &timeline->strands)
        free_strand(*strand);
    vector_free(&timeline->strands);
    map_free(&timeline->by_tid);
    map_free(&timeline->by_thread);
}
