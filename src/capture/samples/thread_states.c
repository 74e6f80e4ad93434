#include "capture/samples/thread_states.h"

#include "decode/perf/stack.h"
#include "model/catalog_reuse.h"
#include "model/stack_setter.h"

/* One part in this many is a point of a share. */
#define NOTABLE_PART 100

static uint64_t on_axis(const struct thread_states *states, uint64_t time)
{
    return time - MIN(time, states->origin);
}

static void open_batch(struct thread_states *states, struct watched_thread *thread)
{
    batcher_begin(&states->batcher, states->sink, thread->track, 0);
    if (!thread->has_begun)
        batcher_add(&states->batcher, EVENT_TICK, 0, on_axis(states, thread->since));
    thread->has_begun = true;
}

/* The batcher keeps the error, so it is left alone after a failure. */
static void close_batch(struct thread_states *states, bool ends_track)
{
    struct error error;
    states->has_failed = !batcher_finish(&states->batcher, ends_track, &error);
}

static void forget_cause(struct wait_cause *cause)
{
    free(cause->file);
    cause->stack.count = 0;
    *cause = (struct wait_cause){cause->stack};
}

static void add_wait(struct thread_states *states, struct watched_thread *thread, uint64_t time,
                     unsigned flags, const struct wake_up *wake_up)
{
    struct wait_cause *cause = &thread->cause;
    uint64_t values[WAIT_WAKER_STACK + STACK_DEEPEST];
    struct detail detail = {DETAIL_WAIT, values, WAIT_WAKER};

    values[WAIT_FLAGS] = flags | cause->flags;
    values[WAIT_FUTEX] = 0;
    if (thread->state == STATE_BLOCKED) {
        values[WAIT_FUTEX] = cause->futex;
        detail.text = cause->file;
    }
    if (wake_up) {
        values[WAIT_FLAGS] |= wake_up->is_by_interrupt ? WAIT_BY_INTERRUPT : 0;
        values[detail.value_count++] = wake_up->track == NO_TRACK ? 0 : 1 + wake_up->track;
        for (size_t i = MIN(wake_up->stack.count, STACK_DEEPEST); i-- > 0;)
            values[detail.value_count++] = wake_up->stack.items[i];
    }

    uint32_t unknown = cause->stack.count ? 0 : symbolizer_label(states->symbolizer, STACK_UNKNOWN);
    stack_set(&thread->shown, cause->stack.count ? cause->stack.items : &unknown,
              MAX(cause->stack.count, 1), on_axis(states, thread->since), &states->batcher);
    batcher_add_detailed(&states->batcher, EVENT_STATE, thread->state, on_axis(states, time),
                         &detail);
}

/* Gives the time since the track's last event to the thread's state. */
static void account(struct thread_states *states, struct watched_thread *thread, uint64_t time,
                    unsigned flags, const struct wake_up *wake_up)
{
    time = MAX(time, thread->since);
    if (states->has_failed)
        return;

    open_batch(states, thread);
    if (thread->state == STATE_RUNNING)
        batcher_add(&states->batcher, EVENT_STATE, STATE_RUNNING, on_axis(states, time));
    else if (thread->state == STATE_NOT_SEEN)
        batcher_add(&states->batcher, EVENT_SKIP, SKIP_GAP, on_axis(states, time));
    else
        add_wait(states, thread, time, flags, wake_up);
    close_batch(states, false);

    states->running_time += thread->state == STATE_RUNNING ? time - thread->since : 0;
    states->unreported_time += thread->state == STATE_NOT_SEEN ? time - thread->since : 0;
    thread->since = time;
}

/* What /proc said after this moment was not of the state that ends now. */
static void drop_late_look(struct watched_thread *thread, uint64_t time)
{
    if (thread->looked_at > time)
        forget_cause(&thread->cause);
    thread->looked_at = 0;
}

/* In any other state, the record of its getting the processor was lost. */
static void end_running(struct thread_states *states, struct watched_thread *thread, uint64_t time)
{
    bool was_running = thread->state == STATE_RUNNING || thread->state == STATE_NOT_SEEN;

    thread->looked_at = 0;
    thread->state = was_running ? STATE_RUNNING : STATE_NOT_SEEN;
    account(states, thread, time, 0, NULL);
}

static void free_thread(struct watched_thread *thread)
{
    vector_free(&thread->cause.stack);
    free(thread->cause.file);
    free(thread->next_file);
    vector_free(&thread->wake_up.stack);
    vector_free(&thread->shown);
    free(thread);
}

static uint32_t add_track(struct thread_states *states, const struct thread *thread)
{
    return diagnostics_check_limit(diagnostics_of(states->catalog), states->catalog->tracks.count,
                                   MOST_TRACKS, "tracks")
               ? catalog_add_track(states->catalog, (struct track){states->type}, thread)
               : NO_TRACK;
}

struct watched_thread *thread_states_begin(struct thread_states *states, const struct task *task,
                                           unsigned state, uint64_t time)
{
    thread_states_end(states, task->tid, time);

    uint64_t outsider = map_get(&states->outsiders, task->tid);
    if (outsider)
        catalog_end_track(states->catalog, (uint32_t)outsider - 1);
    map_remove(&states->outsiders, task->tid);

    uint32_t track =
        add_track(states, &(struct thread){task->own_pid ? task->own_pid : task->pid,
                                           task->own_tid ? task->own_tid : task->tid, task->name});
    if (track == NO_TRACK)
        return NULL;

    struct watched_thread *thread = memory_new(struct watched_thread);
    *thread = (struct watched_thread){task->pid, task->tid, track, state, time};
    map_put(&states->threads, task->tid, (uintptr_t)thread);
    return thread;
}

static void close_track(struct thread_states *states, struct watched_thread *thread)
{
    if (!states->has_failed) {
        open_batch(states, thread);
        stack_set(&thread->shown, NULL, 0, on_axis(states, thread->since), &states->batcher);
        close_batch(states, true);
    }
    map_put(&states->outsiders, thread->tid, 1 + (uint64_t)thread->track);
    free_thread(thread);
}

void thread_states_end(struct thread_states *states, uint32_t tid, uint64_t time)
{
    struct watched_thread *thread = thread_states_find(states, tid);
    if (!thread)
        return;

    end_running(states, thread, time);
    map_remove(&states->threads, tid);
    close_track(states, thread);
}

void thread_states_leave(struct thread_states *states, struct watched_thread *thread,
                         bool is_blocking, uint64_t time)
{
    end_running(states, thread, time);

    forget_cause(&thread->cause);
    thread->state = is_blocking ? STATE_BLOCKED : STATE_READY;
    thread->cause.flags = is_blocking ? 0 : WAIT_PREEMPTED;
}

static void end_block(struct thread_states *states, struct watched_thread *thread, uint64_t time,
                      const struct wake_up *wake_up)
{
    account(states, thread, time, 0, wake_up);
    thread->state = STATE_READY;
    thread->cause.flags = 0;
}

void thread_states_wake(struct thread_states *states, struct watched_thread *thread, uint64_t time)
{
    drop_late_look(thread, time);
    if (thread->state == STATE_NOT_SEEN)
        thread->state = STATE_BLOCKED;

    thread->is_waking = thread->state == STATE_RUNNING;
    if (thread->state == STATE_BLOCKED)
        end_block(states, thread, time, &thread->wake_up);
}

void thread_states_run(struct thread_states *states, struct watched_thread *thread, uint64_t time)
{
    drop_late_look(thread, time);
    if (thread->state == STATE_NOT_SEEN)
        thread->state = states->type->capabilities & HAS_WAKERS ? STATE_READY : STATE_BLOCKED;
    else if (thread->state == STATE_RUNNING)
        thread->state = STATE_NOT_SEEN;
    else if (thread->state == STATE_BLOCKED && thread->is_waking)
        end_block(states, thread, thread->since, &thread->wake_up);

    account(states, thread, time, 0, NULL);
    thread->state = STATE_RUNNING;
    thread->is_waking = false;
}

uint32_t thread_states_track_of(struct thread_states *states, const struct thread *waker)
{
    const struct watched_thread *thread = thread_states_find(states, (uint32_t)waker->tid);
    if (thread)
        return thread->track;

    uint32_t track = (uint32_t)map_get(&states->outsiders, waker->tid) - 1;
    if (track == NO_TRACK && (track = add_track(states, waker)) != NO_TRACK)
        map_put(&states->outsiders, waker->tid, 1 + (uint64_t)track);
    return track;
}

void thread_states_forget_outsiders(struct thread_states *states)
{
    map_each(outsider, &states->outsiders)
        catalog_end_track(states->catalog, (uint32_t)outsider->value - 1);
    map_free(&states->outsiders);

    /* A wake-up that came while its thread still ran can wait for any time to be used. */
    map_each(slot, &states->threads) {
        struct wake_up *wake_up = &((struct watched_thread *)(uintptr_t)slot->value)->wake_up;
        if (wake_up->track < states->catalog->tracks.count &&
            states->catalog->tracks.items[wake_up->track].life == TRACK_LONG_ENDED) {
            wake_up->track = NO_TRACK;
            wake_up->stack.count = 0;
        }
    }
}

/* Once no event has contradicted it up to its time, what /proc said holds. */
static bool settle_look(struct watched_thread *thread, uint64_t time)
{
    if (thread->looked_at > time)
        return false;

    if (thread->state == STATE_NOT_SEEN && thread->looked_at)
        thread->state = thread->seen_state;
    return thread->state != STATE_NOT_SEEN;
}

void thread_states_catch_up(struct thread_states *states, uint64_t time, uint64_t shortest)
{
    map_each(slot, &states->threads) {
        struct watched_thread *thread = (struct watched_thread *)(uintptr_t)slot->value;
        if (thread->since + shortest < time && settle_look(thread, time))
            account(states, thread, time, WAIT_GOES_ON, NULL);
    }
}

void thread_states_skip_one(struct thread_states *states, struct watched_thread *thread,
                            enum skip_reason reason, uint64_t time)
{
    if (!states->has_failed && time > thread->since) {
        open_batch(states, thread);
        batcher_add(&states->batcher, EVENT_SKIP, reason, on_axis(states, time));
        close_batch(states, false);
        thread->since = time;
    }

    forget_cause(&thread->cause);
    text_replace(&thread->next_file, NULL);
    thread->state = STATE_NOT_SEEN;
    thread->is_waking = false;
    thread->looked_at = 0;
}

void thread_states_skip(struct thread_states *states, enum skip_reason reason, uint64_t time)
{
    map_each(slot, &states->threads)
        thread_states_skip_one(states, (struct watched_thread *)(uintptr_t)slot->value, reason,
                               time);
}

void thread_states_end_all(struct thread_states *states)
{
    map_each(slot, &states->threads)
        close_track(states, (struct watched_thread *)(uintptr_t)slot->value);
    map_free(&states->threads);

    if (states->unreported_time > states->running_time / NOTABLE_PART)
        diagnostics_warn(diagnostics_of(states->catalog), "switches-unreported",
                         "the kernel did not report some context switches, so {nanoseconds:time} "
                         "of the threads' time is in no state; record again",
                         states->unreported_time);
}

bool thread_states_check(const struct thread_states *states, struct error *error)
{
    if (states->has_failed)
        *error = states->batcher.error;
    return !states->has_failed;
}

void thread_states_free(struct thread_states *states)
{
    map_each(slot, &states->threads)
        free_thread((struct watched_thread *)(uintptr_t)slot->value);
    map_free(&states->threads);
    map_free(&states->outsiders);
}
