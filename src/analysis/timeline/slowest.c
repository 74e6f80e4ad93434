#include "analysis/timeline/slowest.h"

#include "model/preemption.h"
#include "symbols/names.h"

/* States come from another clock, so they may miss this share of a call, one in so many. */
#define UNCOVERED_SHARE 100

/* What a track has added up so far. A call's figures are the differences. */
struct running_totals {
    uint64_t probes;
    uint64_t skipped[SKIP_REASONS];
};

struct slow_frame {
    uint32_t function;
    bool is_call;
    uint64_t start;
    struct running_totals totals;
    struct matched_call *candidate; /* null unless its function matches */
};

struct matched_call {
    struct slow_call call;
    struct map callees; /* to 1 + an index in the call's */
};

struct slow_track {
    VECTOR(struct slow_frame) frames;
    struct running_totals totals;
    uint64_t time;
};

struct slow_states {
    bool has_begun;
    uint64_t time;
    VECTOR(struct slow_call *) calls; /* its thread's that have not begun, the latest first */
    VECTOR(struct slow_call *) open;
};

static bool is_wanted(struct slowest *slowest, uint32_t function)
{
    uint8_t *match = vector_reach(&slowest->matches, function);
    struct spare_name spare;

    if (!*match)
        *match = 1 + name_matches(slowest->pattern,
                                  catalog_function_name(slowest->catalog, function, &spare));
    return *match > 1;
}

static void free_call(struct slow_call *call)
{
    free(call->arguments);
    free(call->result);
    vector_free(&call->callers);
    vector_free(&call->callees);
}

static int compare_calls(const void *left, const void *right)
{
    const struct slow_call *a = left;
    const struct slow_call *b = right;

    if (a->duration != b->duration)
        return COMPARE(b->duration, a->duration);
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->track, b->track);
}

static void keep_longest(struct slowest *slowest)
{
    vector_sort(&slowest->calls, compare_calls);
    while (slowest->limit && slowest->calls.count > slowest->limit) {
        free_call(&slowest->calls.items[--slowest->calls.count]);
        slowest->shortest_kept = vector_last(&slowest->calls)->duration;
    }
}

static void begin_frame(struct slowest *slowest, uint32_t index, const struct event *event,
                        const struct detail *detail)
{
    struct slow_track *track = &slowest->tracks.items[index];
    enum track_kind kind = catalog_type_of(slowest->catalog, index)->kind;
    struct slow_frame frame = {event->id, event->kind == EVENT_ENTER, event->time, track->totals};

    /* Under a system call, a push only says who made it. */
    if ((frame.is_call || kind != TRACK_SYSCALLS) && is_wanted(slowest, event->id)) {
        frame.candidate = memory_new(struct matched_call);
        frame.candidate->call.arguments = detail_copy(detail_as(detail, DETAIL_ARGUMENTS));
    }
    vector_push(&track->frames, frame);
}

static uint64_t skipped_in(const struct slow_track *track, const struct slow_frame *frame,
                           enum skip_reason reason)
{
    return track->totals.skipped[reason] - frame->totals.skipped[reason];
}

static uint64_t duration_of(const struct slowest *slowest, uint32_t index,
                            const struct slow_frame *frame)
{
    const struct slow_track *track = &slowest->tracks.items[index];
    uint64_t each = slowest->is_raw ? 0 : slowest->catalog->tracks.items[index].probe_cost;
    uint64_t cost = (track->totals.probes - frame->totals.probes) * each / COST_SCALE;
    uint64_t time = track->time - frame->start - skipped_in(track, frame, SKIP_BOOKKEEPING) -
                    skipped_in(track, frame, SKIP_WAIT);

    return time - MIN(time, cost);
}

static void add_callee(struct matched_call *caller, const struct slow_frame *frame,
                       uint64_t duration)
{
    size_t index = map_index(&caller->callees, frame->function, &caller->call.callees,
                             (struct slow_callee){frame->function});

    caller->call.callees.items[index].calls += frame->is_call;
    caller->call.callees.items[index].time += duration;
}

/* The parts of one call, as in two periods or on both sides of a gap, count once. */
static void count_call(struct slowest *slowest, uint32_t index, const struct slow_frame *frame,
                       const struct slow_call *call)
{
    uint64_t key = (uint64_t)slowest->catalog->tracks.items[index].thread << 32 | frame->function;
    bool is_whole = frame->is_call && call->ending != EVENT_POP;
    uint64_t cut = is_whole ? 0 : map_get(&slowest->cut_calls, key);
    bool goes_on = !frame->is_call && cut;

    slowest->count += !goes_on;
    slowest->sum += call->duration;
    if (is_whole)
        return;

    cut = cut - goes_on + (call->ending == EVENT_POP);
    if (cut)
        map_put(&slowest->cut_calls, key, cut);
    else
        map_remove(&slowest->cut_calls, key);
}

/* `frame` has just left the stack. */
static void offer_call(struct slowest *slowest, uint32_t index, const struct slow_frame *frame,
                       struct slow_call call, const struct detail *detail)
{
    const struct slow_track *track = &slowest->tracks.items[index];

    /* A handler's run may come twice, as a call and as an interrupt. The first kind counts. */
    uint8_t *counted_kind = vector_reach(&slowest->kinds, frame->function);
    uint8_t kind = (uint8_t)(1 + catalog_type_of(slowest->catalog, index)->kind);
    *counted_kind = *counted_kind ? *counted_kind : kind;

    if (kind == *counted_kind)
        count_call(slowest, index, frame, &call);
    if (kind != *counted_kind || call.duration < slowest->shortest_kept) {
        free_call(&call);
        return;
    }

    call.function = frame->function;
    call.track = index;
    call.start = frame->start;
    call.end = track->time;
    call.has_start = frame->is_call;
    call.unrecorded = skipped_in(track, frame, SKIP_GAP) + skipped_in(track, frame, SKIP_PAUSE);
    call.waited = skipped_in(track, frame, SKIP_WAIT);
    call.preempted = MIN(skipped_in(track, frame, SKIP_PREEMPTED), call.duration);
    call.state_track = NO_TRACK;
    if (detail_as(detail, DETAIL_RETURNED) || detail_as(detail, DETAIL_RESULT))
        call.result = detail_copy(detail);
    vector_each(caller, &track->frames)
        vector_push(&call.callers, caller->function);

    vector_push(&slowest->calls, call);
    if (slowest->limit && slowest->calls.count / 2 > slowest->limit)
        keep_longest(slowest);
}

static void end_frame(struct slowest *slowest, uint32_t index, unsigned kind,
                      const struct detail *detail)
{
    struct slow_track *track = &slowest->tracks.items[index];
    const struct slow_frame *frame = &track->frames.items[--track->frames.count];
    struct matched_call *caller = track->frames.count ? frame[-1].candidate : NULL;
    struct matched_call *candidate = frame->candidate;
    if (!caller && !candidate)
        return;

    uint64_t duration = duration_of(slowest, index, frame);
    if (caller)
        add_callee(caller, frame, duration);
    if (candidate) {
        candidate->call.duration = duration;
        candidate->call.ending = kind;
        offer_call(slowest, index, frame, candidate->call, detail);
        map_free(&candidate->callees);
        free(candidate);
    }
}

static void end_track(struct slowest *slowest, uint32_t index)
{
    while (slowest->tracks.items[index].frames.count)
        end_frame(slowest, index, EVENT_POP, NULL);
    vector_free(&slowest->tracks.items[index].frames);
}

static bool take_calls(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct slowest *slowest = CONTAINER_OF(sink, struct slowest, calls_sink);
    (void)error;
    if (!track_type_times_calls(catalog_type_of(slowest->catalog, batch->track)))
        return true;

    struct slow_track *track = vector_reach(&slowest->tracks, batch->track);
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind == EVENT_SKIP && event->id < SKIP_REASONS)
            track->totals.skipped[event->id] += event->time - track->time;
        track->totals.probes += event_probes(event);
        track->time = event->time;

        if (event_pushes(event->kind))
            begin_frame(slowest, batch->track, event, event_detail(batch, event));
        else if (event_pops(event->kind))
            end_frame(slowest, batch->track, event->kind, event_detail(batch, event));
    }

    if (batch->ends_track)
        end_track(slowest, batch->track);
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE((*(struct slow_call *const *)right)->start,
                   (*(struct slow_call *const *)left)->start);
}

static void find_own_calls(const struct slowest *slowest, struct slow_states *states,
                           uint32_t index)
{
    const struct catalog *catalog = slowest->catalog;
    const struct thread *thread = catalog_thread_of(catalog, index);

    vector_each(call, &slowest->calls) {
        if (call->track < catalog->tracks.count &&
            catalog_thread_of(catalog, call->track)->tid == thread->tid &&
            catalog_thread_of(catalog, call->track)->pid == thread->pid)
            vector_push(&states->calls, call);
    }
    vector_sort(&states->calls, compare_starts);
}

static void lay_state(struct slow_states *states, uint32_t index, const struct event *event)
{
    size_t kept = 0;

    while (states->calls.count && (*vector_last(&states->calls))->start < event->time)
        vector_push(&states->open, states->calls.items[--states->calls.count]);

    vector_each(entry, &states->open) {
        struct slow_call *call = *entry;
        uint64_t from = MAX(states->time, call->start);
        uint64_t to = MIN(event->time, call->end);

        if (from < to && (call->state_track == NO_TRACK || call->state_track == index)) {
            call->state_track = index;
            call->states[event->id] += to - from;
        }
        if (call->end > event->time)
            states->open.items[kept++] = call;
    }
    states->open.count = kept;
}

static bool take_states(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct slowest *slowest = CONTAINER_OF(sink, struct slowest, states_sink);
    (void)error;
    if (catalog_type_of(slowest->catalog, batch->track)->kind != TRACK_STATES || !batch->count)
        return true;

    struct slow_states *states = vector_reach(&slowest->states, batch->track);
    if (!states->has_begun) {
        states->has_begun = true;
        states->time = batch->events[0].time;
        find_own_calls(slowest, states, batch->track);
    }

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind == EVENT_STATE)
            lay_state(states, batch->track, event);
        states->time = event->time;
    }
    return true;
}

void slowest_start(struct slowest *slowest, const struct catalog *catalog, const char *pattern,
                   uint64_t limit, bool is_raw)
{
    *slowest = (struct slowest){{take_calls}, {take_states}, catalog, pattern, limit, is_raw};
}

static int compare_callees(const void *left, const void *right)
{
    const struct slow_callee *a = left;
    const struct slow_callee *b = right;

    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->function, b->function);
}

void slowest_end_calls(struct slowest *slowest)
{
    const struct metadata *metadata = metadata_of(slowest->catalog);
    bool is_watched =
        metadata_find(metadata, METADATA_PREEMPTION) && !preemption_of(metadata).reason;

    for (uint32_t index = 0; index < slowest->tracks.count; index++)
        end_track(slowest, index);
    keep_longest(slowest);
    slowest->function_count = slowest->catalog->functions.count;

    vector_each(call, &slowest->calls) {
        call->knows_preempted =
            is_watched && catalog_type_of(slowest->catalog, call->track)->kind == TRACK_CALLS;
        vector_sort(&call->callees, compare_callees);
    }
}

/* A thread that waits for the recorder sleeps, and that is not the call's doing. */
void slowest_end_states(struct slowest *slowest)
{
    vector_each(call, &slowest->calls) {
        const uint64_t *states = call->states;
        uint64_t elapsed = call->end - call->start;
        uint64_t covered = states[STATE_RUNNING] + states[STATE_READY] + states[STATE_BLOCKED];
        if (call->state_track == NO_TRACK || covered < elapsed - elapsed / UNCOVERED_SHARE)
            continue;

        uint64_t own_sleep = MIN(call->waited, states[STATE_BLOCKED]);
        uint64_t own_queueing = MIN(call->waited - own_sleep, states[STATE_READY]);

        call->blocked = MIN(states[STATE_BLOCKED] - own_sleep, call->duration);
        call->preempted = MIN(states[STATE_READY] - own_queueing, call->duration - call->blocked);
        call->knows_blocked = call->knows_preempted = true;
    }
}

uint64_t slow_call_self(const struct slow_call *call)
{
    uint64_t self = call->duration;

    vector_each(callee, &call->callees)
        self -= MIN(self, callee->time);
    return self;
}

void slowest_free(struct slowest *slowest)
{
    vector_each(track, &slowest->tracks) {
        vector_each(frame, &track->frames) {
            if (frame->candidate) {
                free_call(&frame->candidate->call);
                map_free(&frame->candidate->callees);
            }
            free(frame->candidate);
        }
        vector_free(&track->frames);
    }
    vector_each(states, &slowest->states) {
        vector_free(&states->calls);
        vector_free(&states->open);
    }
    vector_each(call, &slowest->calls)
        free_call(call);

    vector_free(&slowest->calls);
    map_free(&slowest->cut_calls);
    vector_free(&slowest->matches);
    vector_free(&slowest->kinds);
    vector_free(&slowest->tracks);
    vector_free(&slowest->states);
}
