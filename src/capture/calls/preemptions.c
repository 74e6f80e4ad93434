#include "capture/calls/preemptions.h"

#include "base/units.h"

#define STILL_PREEMPTED UINT64_MAX

/* The most by which a switch record and a probe may disagree about the time. */
#define CLOCK_TOLERANCE (50 * MICROSECOND)

/* For a thread that makes no events, and so uses up none of its intervals. */
#define MOST_INTERVALS (1U << 17)

/* The drain finds a thread's last events well within this time of its exit. */
#define LINGERING_TIME (2 * SECOND)

struct off_interval {
    uint64_t start;
    uint64_t end;
};

struct preempted_thread {
    pthread_mutex_t lock; /* around an exec, two tracks have its id */
    VECTOR(struct off_interval) intervals;
    size_t used;
    uint64_t exited; /* when that was learnt; or 0 */
};

static struct off_interval *open_interval(const struct preempted_thread *thread)
{
    bool has_any = thread && thread->used < thread->intervals.count;
    struct off_interval *last = has_any ? vector_last(&thread->intervals) : NULL;

    return last && last->end == STILL_PREEMPTED ? last : NULL;
}

static void drop_open_interval(struct preempted_thread *thread)
{
    if (open_interval(thread))
        thread->intervals.count--;
}

/* With no event between them, the older intervals can become one of the same length. */
static void make_room(struct preempted_thread *thread)
{
    struct off_interval *intervals = thread->intervals.items;

    if (thread->intervals.count - thread->used >= MOST_INTERVALS) {
        for (size_t i = 0; i < MOST_INTERVALS / 2; i++, thread->used++) {
            struct off_interval *oldest = &intervals[thread->used];
            oldest[1].start -= MIN(oldest->end - oldest->start, oldest[1].start);
        }
    }

    size_t left = thread->intervals.count - thread->used;
    if (thread->used && thread->used >= left) {
        memmove(intervals, intervals + thread->used, left * sizeof(*intervals));
        thread->intervals.count = left;
        thread->used = 0;
    }
}

void preemptions_begin(struct preemptions *preemptions, uint32_t tid, uint64_t time)
{
    struct preempted_thread *thread = map_get_pointer(&preemptions->threads, tid);

    if (!thread) {
        thread = memory_new(struct preempted_thread);
        pthread_mutex_init(&thread->lock, NULL);
        map_put(&preemptions->threads, tid, (uintptr_t)thread);
    }
    thread->exited = 0;
    drop_open_interval(thread);
    make_room(thread);
    vector_push(&thread->intervals, (struct off_interval){time, STILL_PREEMPTED});
}

void preemptions_end(struct preemptions *preemptions, uint32_t tid, uint64_t time)
{
    struct off_interval *interval = open_interval(map_get_pointer(&preemptions->threads, tid));

    if (interval) {
        interval->end = MAX(time, interval->start);
        preemptions->seen += interval->end - interval->start;
    }
}

/* It was running, so if it seems to be preempted still, the record of its return was lost. */
void preemptions_note_sleep(struct preemptions *preemptions, uint32_t tid)
{
    drop_open_interval(map_get_pointer(&preemptions->threads, tid));
}

void preemptions_note_exit(struct preemptions *preemptions, uint32_t tid, uint64_t now)
{
    struct preempted_thread *thread = map_get_pointer(&preemptions->threads, tid);

    drop_open_interval(thread);
    if (thread)
        thread->exited = now;
}

void preemptions_note_loss(struct preemptions *preemptions)
{
    preemptions->has_lost = true;
    map_each(entry, &preemptions->threads)
        drop_open_interval((struct preempted_thread *)(uintptr_t)entry->value);
}

static void free_thread(struct preempted_thread *thread)
{
    vector_free(&thread->intervals);
    free(thread);
}

/* One that has been due since the last sweep, so the drain has run in between. */
void preemptions_sweep(struct preemptions *preemptions, uint64_t now)
{
    if (now < preemptions->next_sweep)
        return;

    struct map kept = {0};
    map_each(entry, &preemptions->threads) {
        struct preempted_thread *thread = (struct preempted_thread *)(uintptr_t)entry->value;
        if (thread->exited && thread->exited + LINGERING_TIME < preemptions->next_sweep)
            free_thread(thread);
        else
            map_put(&kept, entry->key, entry->value);
    }
    map_free(&preemptions->threads);
    preemptions->threads = kept;
    preemptions->next_sweep = now + LINGERING_TIME;
}

void preemptions_free(struct preemptions *preemptions)
{
    map_each(entry, &preemptions->threads)
        free_thread((struct preempted_thread *)(uintptr_t)entry->value);
    map_free(&preemptions->threads);
}

/* Passes on the first `count` events of a batch, and takes them out of it. */
static bool pass_events(struct preemption_marker *marker, struct batch *rest, size_t count,
                        struct error *error)
{
    if (!count)
        return true;

    struct batch part = *rest;
    part.count = count;
    part.ends_track = false;
    rest->events += count;
    rest->count -= count;
    marker->time = part.events[count - 1].time;
    return marker->output->take(marker->output, &part, error);
}

/* For an interval that lies between the last event passed on and the first of `rest`. */
static bool mark(struct preemption_marker *marker, const struct batch *rest,
                 struct off_interval interval, struct error *error)
{
    /* A wait, a pause or a gap is nobody's already, and says more. */
    bool is_skipped = rest->events->kind == EVENT_SKIP;
    if (interval.start >= interval.end || (is_skipped && rest->events->id != SKIP_BOOKKEEPING))
        return true;

    struct event events[] = {
        is_skipped ? (struct event){interval.start, SKIP_BOOKKEEPING, EVENT_SKIP}
                   : (struct event){interval.start, 0, EVENT_TICK},
        {interval.end, SKIP_PREEMPTED, EVENT_SKIP},
    };
    struct batch batch = {rest->track, .events = events, .count = COUNT_OF(events)};

    __atomic_add_fetch(&marker->preemptions->marked, interval.end - interval.start,
                       __ATOMIC_RELAXED);
    __atomic_add_fetch(&marker->preemptions->marks, 1, __ATOMIC_RELAXED);
    return pass_events(marker, &batch, batch.count, error);
}

/*
 * A probe that ran well inside an interval shows that records were lost there. The counter clock
 * can lag by any amount, so its probes only disprove an interval that has not ended.
 */
static bool disproves(const struct preemption_marker *marker, const struct event *event,
                      const struct off_interval *interval)
{
    if (!event_probes(event) || event->time <= interval->start + CLOCK_TOLERANCE)
        return false;
    return interval->end == STILL_PREEMPTED || (!marker->unpacker->process->uses_counter &&
                                                event->time + CLOCK_TOLERANCE < interval->end);
}

/* Passes on the batch as far as the last interval that touches it, and leaves the rest in it. */
static bool mark_intervals(struct preemption_marker *marker, struct preempted_thread *thread,
                           struct batch *rest, struct error *error)
{
    while (thread->used < thread->intervals.count && rest->count) {
        const struct off_interval *interval = &thread->intervals.items[thread->used];
        uint64_t start = MAX(interval->start, marker->time);
        if (interval->end <= start) {
            thread->used++;
            continue;
        }
        if (start >= rest->events[rest->count - 1].time)
            break;

        size_t before = 0;
        while (rest->events[before].time <= start)
            before++;
        if (!pass_events(marker, rest, before, error))
            return false;

        uint64_t next = rest->events->time;
        bool is_false = disproves(marker, rest->events, interval);
        if (!is_false &&
            !mark(marker, rest, (struct off_interval){start, MIN(interval->end, next)}, error))
            return false;

        if (is_false || interval->end <= next)
            thread->used++;
        else if (!pass_events(marker, rest, 1, error))
            return false;
    }
    return true;
}

/* Null if it has never been preempted, or the kernel knows it by another id. */
static struct preempted_thread *find_thread(const struct preemption_marker *marker)
{
    const struct process *process = marker->unpacker->process;

    if (process->is_ours && process->shares_clock)
        return map_get_pointer(&marker->preemptions->threads, marker->unpacker->tid);
    __atomic_store_n(&marker->preemptions->has_unmatched_threads, true, __ATOMIC_RELAXED);
    return NULL;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct preemption_marker *marker = CONTAINER_OF(sink, struct preemption_marker, sink);
    if (!batch->count || batch->track != marker->unpacker->id)
        return marker->output->take(marker->output, batch, error);

    uint64_t end = batch->events[batch->count - 1].time;
    marker->time = MIN(marker->time, batch->events[0].time);
    __atomic_add_fetch(&marker->preemptions->elapsed, end - marker->time, __ATOMIC_RELAXED);

    struct preempted_thread *thread = find_thread(marker);
    struct batch rest = *batch;
    bool ok = true;
    if (thread) {
        pthread_mutex_lock(&thread->lock);
        ok = mark_intervals(marker, thread, &rest, error);
        pthread_mutex_unlock(&thread->lock);
    }

    marker->time = end;
    return ok &&
           (!(rest.count || rest.ends_track) || marker->output->take(marker->output, &rest, error));
}

struct sink *preemption_marker_start(struct preemption_marker *marker,
                                     struct preemptions *preemptions,
                                     const struct unpacker *unpacker, struct sink *output)
{
    *marker = (struct preemption_marker){
        .sink = {.take = take_batch},
        .output = output,
        .preemptions = preemptions,
        .unpacker = unpacker,
        .time = unpacker->has_started ? unpacker->time : UINT64_MAX,
    };
    return preemptions ? &marker->sink : output;
}
