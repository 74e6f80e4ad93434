#include "capture/nest.h"

#include "model/catalog_reuse.h"
#include "model/event_queue.h"

#define ALIVE UINT64_MAX

struct nested_side {
    uint32_t track; /* or NO_TRACK */
    struct event_queue queue;
    uint64_t first; /* the times of the events that have come */
    uint64_t last;
    bool has_ended;
    size_t depth; /* after those events; only of a guest */
};

/* A thread, while it runs one program. Until the two are matched, each side has its own. */
struct nested_thread {
    struct nested_side host;
    struct nested_side guest;
    bool is_unmatched; /* a host that has yet to look for its guest */
    uint64_t death;    /* or ALIVE */

    uint64_t time; /* of the last event that was passed on */
    uint64_t call_start;
    uint64_t place; /* where the guest's next event belongs */
    bool has_place;
    bool is_in_call;    /* the guest's enter has been passed on, and not yet its end */
    bool has_own_track; /* the guest's calls have been passed on with no host */
};

struct nest {
    struct sink sink;
    struct sink *output;
    struct catalog *catalog;
    struct track_type *host_type;
    const struct track_type *guest_type;

    VECTOR(struct nested_thread *) threads; /* that have not ended */
    VECTOR(struct nested_thread *) by_track;
    uint64_t hosts_until;
    uint64_t guests_until;
    struct batcher batcher;
};

static const struct event *peek(const struct nested_side *side, size_t index)
{
    return index < event_queue_count(&side->queue) ? &event_queue_at(&side->queue, index)->event
                                                   : NULL;
}

static uint64_t next_time(const struct nested_side *side)
{
    return peek(side, 0) ? peek(side, 0)->time : UINT64_MAX;
}

static inline void emit(struct nest *nest, struct nested_thread *thread, struct event event,
                        const struct detail *detail)
{
    thread->time = MAX(thread->time, event.time);
    if (UNLIKELY(detail))
        batcher_add_detailed(&nest->batcher, event.kind, event.id, thread->time, detail);
    else
        batcher_add(&nest->batcher, event.kind, event.id, thread->time);
}

/*
 * A host has its cost for each probe, and the tracer's is stated as so many more of those. The
 * enter or the leave that follows counts as one.
 */
static void charge(struct nest *nest, struct nested_thread *thread, uint32_t cost, uint64_t time)
{
    uint32_t each = thread->host.track == NO_TRACK
                        ? 0
                        : nest->catalog->tracks.items[thread->host.track].probe_cost;
    uint32_t probes = each ? (uint32_t)((double)cost / each + 0.5) : 0;

    if (probes > 1)
        emit(nest, thread, (struct event){time, probes - 1, EVENT_TICK}, NULL);
}

/*
 * Works out where the guest's next event belongs. No probe runs during a system call, so its middle
 * places it even if the two clocks differ a little.
 */
static void place_guest(struct nested_thread *thread)
{
    const struct event *event = peek(&thread->guest, 0);
    size_t start = event && event->kind == EVENT_SKIP;
    const struct event *call = peek(&thread->guest, start);
    const struct event *end = peek(&thread->guest, start + 1);
    bool begins_call = call && event_pushes(call->kind);

    thread->has_place = event && (!begins_call || end || thread->guest.has_ended);
    if (!thread->has_place)
        return;

    uint64_t from = begins_call          ? call->time
                    : thread->is_in_call ? thread->call_start
                                         : event->time;
    uint64_t to = begins_call && end ? end->time : MAX(event->time, from);
    thread->place = from + (to - from) / 2;
}

static bool guest_comes_by(const struct nested_thread *thread, uint64_t time)
{
    return thread->has_place && thread->place <= time;
}

static void drop_guest(struct nested_thread *thread)
{
    event_queue_drop(&thread->guest.queue);
    place_guest(thread);
}

/* What a host does while the guest is in a call ends that call: the record of its end was lost. */
static void abandon_call(struct nest *nest, struct nested_thread *thread)
{
    if (!thread->is_in_call)
        return;

    emit(nest, thread, (struct event){.kind = EVENT_POP}, NULL);
    thread->is_in_call = false;
    place_guest(thread);
}

/* Outside a call, only a gap or a new call is news: the rest ends a call that was given up. */
static void put_guest(struct nest *nest, struct nested_thread *thread)
{
    const struct queued_event *next = event_queue_at(&thread->guest.queue, 0);
    struct event event = next->event;

    if (event.kind == EVENT_ENTER)
        charge(nest, thread, nest->guest_type->outer_cost, event.time);
    if (event.kind == EVENT_LEAVE && thread->is_in_call)
        charge(nest, thread, nest->catalog->tracks.items[thread->guest.track].probe_cost,
               event.time);
    if (event_pushes(event.kind))
        abandon_call(nest, thread);
    if (thread->is_in_call || event_pushes(event.kind) || event.kind == EVENT_SKIP)
        emit(nest, thread, event, next->detail);

    if (event_pushes(event.kind))
        thread->call_start = event.time;
    thread->is_in_call =
        event_pushes(event.kind) || (thread->is_in_call && !event_pops(event.kind));
    drop_guest(thread);
}

/* Calls in time that the host skips are the probe's own, or have no known caller. */
static void drop_guests(struct nest *nest, struct nested_thread *thread, const struct event *skip)
{
    uint64_t count = 0;

    for (; !thread->is_in_call && guest_comes_by(thread, skip->time); drop_guest(thread))
        count += peek(&thread->guest, 0)->kind == EVENT_ENTER;
    if (count && skip->id == SKIP_GAP)
        diagnostics_add_gaps(
            diagnostics_of(nest->catalog),
            MESSAGE("syscalls-unplaced", "system calls fell in a gap between probes"),
            "record with --when-full wait", 1, count);
}

/* The host closes the frames of a thread that has ended at a time that it guessed. */
static size_t count_closing(const struct nested_side *host)
{
    size_t count = event_queue_count(&host->queue);
    size_t closing = 0;

    while (host->has_ended && closing < count &&
           (peek(host, count - 1 - closing)->kind == EVENT_UNWIND ||
            peek(host, count - 1 - closing)->kind == EVENT_POP))
        closing++;
    return closing;
}

static inline void put_host(struct nest *nest, struct nested_thread *thread, struct event event,
                            const struct detail *detail, bool is_closing)
{
    if (event.kind == EVENT_SKIP && event.id != SKIP_PREEMPTED)
        drop_guests(nest, thread, &event);
    while (guest_comes_by(thread, is_closing ? UINT64_MAX : event.time))
        put_guest(nest, thread);
    if (UNLIKELY(thread->is_in_call) && event.kind != EVENT_TICK && event.kind != EVENT_SKIP)
        abandon_call(nest, thread);

    event.time = MIN(event.time, thread->death);
    emit(nest, thread, event, detail);
}

static void put_queued_host(struct nest *nest, struct nested_thread *thread, bool is_closing)
{
    const struct queued_event *next = event_queue_at(&thread->host.queue, 0);

    put_host(nest, thread, next->event, next->detail, is_closing);
    event_queue_drop(&thread->host.queue);
}

static bool has_all_guests(const struct nested_thread *thread)
{
    return thread->guest.track == NO_TRACK || thread->guest.has_ended;
}

/* The time up to which the guest has delivered all its calls. */
static uint64_t guest_known_until(const struct nest *nest, const struct nested_thread *thread)
{
    return has_all_guests(thread) ? UINT64_MAX : MAX(nest->hosts_until, thread->guest.last);
}

static bool is_over(const struct nested_side *side)
{
    return side->track == NO_TRACK || (side->has_ended && !event_queue_count(&side->queue));
}

static bool weave(struct nest *nest, struct nested_thread *thread, struct error *error)
{
    bool has_host = thread->host.track != NO_TRACK;
    uint64_t until = guest_known_until(nest, thread);
    size_t closing = count_closing(&thread->host);
    if (thread->is_unmatched)
        return true;

    place_guest(thread);
    batcher_begin(&nest->batcher, nest->output, has_host ? thread->host.track : thread->guest.track,
                  0);
    while (event_queue_count(&thread->host.queue) > closing &&
           peek(&thread->host, 0)->time <= until)
        put_queued_host(nest, thread, false);
    while (has_all_guests(thread) && event_queue_count(&thread->host.queue))
        put_queued_host(nest, thread, true);
    if (!event_queue_count(&thread->host.queue))
        event_queue_free(&thread->host.queue);

    until = has_host && is_over(&thread->host) ? UINT64_MAX : nest->guests_until;
    while (guest_comes_by(thread, closing ? until : MIN(until, next_time(&thread->host)))) {
        if (!has_host && !thread->has_own_track && event_pushes(peek(&thread->guest, 0)->kind)) {
            catalog_set_track_type(nest->catalog, thread->guest.track, nest->host_type);
            thread->has_own_track = true;
        }
        if (has_host || thread->has_own_track)
            put_guest(nest, thread);
        else
            drop_guest(thread);
    }

    bool ends = is_over(&thread->host) && is_over(&thread->guest);
    return batcher_finish(&nest->batcher, ends && (has_host || thread->has_own_track), error);
}

/* The youngest with the host's thread id that was there at its first event; or null. */
static struct nested_thread *find_guest(const struct nest *nest, const struct nested_side *host)
{
    uint64_t tid = catalog_thread_of(nest->catalog, host->track)->tid;
    struct nested_thread *found = NULL;

    vector_each(entry, &nest->threads) {
        const struct nested_side *guest = &(*entry)->guest;
        if (guest->track != NO_TRACK && guest->first <= host->first &&
            catalog_thread_of(nest->catalog, guest->track)->tid == tid &&
            (!found || guest->first >= found->guest.first))
            found = *entry;
    }
    return found && found->host.track == NO_TRACK ? found : NULL;
}

/* Moves the host to its guest's entry, and leaves its own empty. */
static bool match(struct nest *nest, struct nested_thread *thread, struct error *error)
{
    struct nested_thread *guest = find_guest(nest, &thread->host);

    thread->is_unmatched = false;
    if (!guest)
        return true;

    batcher_begin(&nest->batcher, nest->output, guest->guest.track, 0);
    abandon_call(nest, guest);
    guest->host = thread->host;
    thread->host = (struct nested_side){NO_TRACK};
    nest->by_track.items[guest->host.track] = guest;

    bool ok = batcher_finish(&nest->batcher, guest->has_own_track, error);
    catalog_keep_track(nest->catalog, guest->guest.track);
    return ok;
}

static void free_side(struct nest *nest, struct nested_side *side)
{
    if (side->track != NO_TRACK) {
        nest->by_track.items[side->track] = NULL;
        catalog_end_track(nest->catalog, side->track);
    }
    event_queue_free(&side->queue);
}

static void free_thread(struct nest *nest, struct nested_thread *thread)
{
    free_side(nest, &thread->host);
    free_side(nest, &thread->guest);
    free(thread);
}

bool nest_advance(struct nest *nest, uint64_t hosts_until, uint64_t guests_until,
                  struct error *error)
{
    bool ok = true;
    size_t kept = 0;

    nest->hosts_until = hosts_until;
    nest->guests_until = guests_until;
    vector_each(entry, &nest->threads) {
        if ((*entry)->is_unmatched && (*entry)->host.first <= hosts_until)
            ok = ok && match(nest, *entry, error);
    }

    vector_each(entry, &nest->threads) {
        struct nested_thread *thread = *entry;

        ok = ok && weave(nest, thread, error);
        if (is_over(&thread->host) && is_over(&thread->guest))
            free_thread(nest, thread);
        else
            nest->threads.items[kept++] = thread;
    }
    nest->threads.count = kept;
    return ok;
}

static struct nested_thread *thread_of(struct nest *nest, const struct batch *batch)
{
    struct nested_thread **slot = vector_reach(&nest->by_track, batch->track);
    if (*slot || !batch->count)
        return *slot;

    bool is_host = catalog_type_of(nest->catalog, batch->track) == nest->host_type;
    struct nested_side side = {batch->track, .first = batch->events[0].time};
    struct nested_side none = {NO_TRACK};

    *slot = memory_new(struct nested_thread);
    **slot = (struct nested_thread){is_host ? side : none, is_host ? none : side, is_host, ALIVE};
    vector_push(&nest->threads, *slot);
    return *slot;
}

static void take_guest(struct nested_thread *thread, const struct batch *batch)
{
    struct nested_side *guest = &thread->guest;

    event_queue_add_batch(&guest->queue, batch);
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind == EVENT_TICK && !guest->depth && event->time > guest->first)
            thread->death = event->time;
        guest->depth += event_pushes(event->kind) - event_pops(event->kind);
    }
}

/* Most of its events need not wait, and go straight through. */
static bool take_host(struct nest *nest, struct nested_thread *thread, const struct batch *batch,
                      struct error *error)
{
    bool must_wait =
        thread->is_unmatched || batch->ends_track || event_queue_count(&thread->host.queue);
    uint64_t until = guest_known_until(nest, thread);
    size_t i = 0;

    place_guest(thread);
    batcher_begin(&nest->batcher, nest->output, batch->track, 0);
    for (; !must_wait && i < batch->count && batch->events[i].time <= until; i++)
        put_host(nest, thread, batch->events[i], event_detail(batch, &batch->events[i]), false);
    for (; i < batch->count; i++)
        event_queue_add(&thread->host.queue, batch->events[i],
                        event_detail(batch, &batch->events[i]));
    return batcher_finish(&nest->batcher, false, error);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct nest *nest = CONTAINER_OF(sink, struct nest, sink);
    const struct track_type *type = catalog_type_of(nest->catalog, batch->track);
    if (type != nest->host_type && type != nest->guest_type)
        return nest->output->take(nest->output, batch, error);

    struct nested_thread *thread = thread_of(nest, batch);
    if (!thread)
        return true;

    struct nested_side *side = thread->host.track == batch->track ? &thread->host : &thread->guest;
    if (side == &thread->guest)
        take_guest(thread, batch);
    else if (!take_host(nest, thread, batch, error))
        return false;
    side->last = batch->count ? batch->events[batch->count - 1].time : side->last;
    side->has_ended = batch->ends_track;

    if (thread->is_unmatched && side->first <= nest->hosts_until)
        return match(nest, thread, error) && weave(nest, nest->by_track.items[batch->track], error);
    return side != &thread->host || weave(nest, thread, error);
}

struct nest *nest_create(struct catalog *catalog)
{
    struct track_type *host = catalog_find_type(catalog, TRACK_CALLS);
    const struct track_type *guest = catalog_find_type(catalog, TRACK_SYSCALLS);
    if (!host || !guest || !(guest->capabilities & HAS_HOST))
        return NULL;

    struct nest *nest = memory_new(struct nest);
    nest->sink.take = take_batch;
    nest->catalog = catalog;
    nest->host_type = host;
    nest->guest_type = guest;
    host->capabilities |= HAS_RESULTS;
    return nest;
}

struct sink *nest_sink(struct nest *nest, struct sink *output)
{
    nest->output = output;
    return &nest->sink;
}

bool nest_finish(struct nest *nest, struct error *error)
{
    vector_each(entry, &nest->threads)
        (*entry)->host.has_ended = (*entry)->guest.has_ended = true;
    return nest_advance(nest, UINT64_MAX, UINT64_MAX, error);
}

void nest_free(struct nest *nest)
{
    if (!nest)
        return;

    vector_each(entry, &nest->threads)
        free_thread(nest, *entry);
    vector_free(&nest->threads);
    vector_free(&nest->by_track);
    free(nest);
}
