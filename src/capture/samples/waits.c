#include "capture/samples/waits.h"

#include "capture/samples/thread_look.h"
#include "os/time.h"

#include <inttypes.h>

/* A look takes some tens of microseconds, and a younger wait will most likely end during it. */
#define MOST_LOOKS 64
#define YOUNGEST_LOOKED_AT (200 * MICROSECOND)

#define SHORTEST_PART (250 * MILLISECOND)

struct waits *waits_create(struct translator *translator, struct wait_stacks *stacks,
                           struct watch *watch, bool wants_stacks)
{
    struct waits *waits = memory_new(struct waits);
    struct track_type type = track_type_timed(TRACK_STATES, "waits", UNIT_NANOSECONDS,
                                              HAS_STACKS | HAS_TIMELINE | (watch ? HAS_WAKERS : 0));

    waits->states.catalog = translator->catalog;
    waits->states.type = catalog_add_type(translator->catalog, type);
    waits->states.symbolizer = translator->sideband.symbolizer;
    waits->stacks = stacks;
    waits->translator = translator;
    waits->watch = watch;
    waits->wants_stacks = wants_stacks;
    return waits;
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;

    thread_states_free(&waits->states);
    vector_free(&waits->toggles);
    free(waits);
}

static struct task *find_task(const struct waits *waits, uint32_t tid)
{
    return map_get_pointer(&waits->translator->sideband.tasks, tid);
}

static struct watched_thread *begin_thread(struct waits *waits, struct task *task, unsigned state,
                                           uint64_t time)
{
    if (!task || !task->tid || waits->has_ended)
        return NULL;

    if (waits->stacks->probed)
        probed_identify(task);
    return thread_states_begin(&waits->states, task, waits->is_paused ? STATE_NOT_SEEN : state,
                               time);
}

void waits_begin(struct waits *waits, bool is_paused)
{
    uint64_t now = time_now();

    waits->is_paused = is_paused;
    waits->states.origin = waits->translator->origin;
    map_each(slot, &waits->translator->sideband.tasks)
        begin_thread(waits, (struct task *)(uintptr_t)slot->value, STATE_NOT_SEEN, now);
}

void waits_pause(struct waits *waits, bool paused)
{
    if (paused != (waits->is_paused != (waits->toggles.count % 2 == 1)))
        vector_push(&waits->toggles, time_now());
}

static void advance(struct waits *waits, uint64_t time)
{
    while (waits->toggles.count && waits->toggles.items[0] <= time) {
        if (!waits->is_paused)
            thread_states_catch_up(&waits->states, waits->toggles.items[0], 0);
        thread_states_skip(&waits->states, SKIP_PAUSE, waits->toggles.items[0]);
        waits->is_paused = !waits->is_paused;
        vector_remove(&waits->toggles, 0);
    }
}

/* One that the sideband has come to know without a fork was moved into the cgroup, and sampled. */
static struct watched_thread *thread_of(struct waits *waits, uint32_t tid, uint64_t time)
{
    struct watched_thread *thread = thread_states_find(&waits->states, tid);
    return thread ? thread : begin_thread(waits, find_task(waits, tid), STATE_NOT_SEEN, time);
}

/* An exec ends the other threads. The one that made it takes the first one's id, with no exit. */
static void take_exec(struct waits *waits, struct task *task, uint64_t time)
{
    AUTO_FREE id_list others = {0};

    if (task->space->users > 1) {
        map_each(slot, &waits->states.threads) {
            const struct watched_thread *thread = (const void *)(uintptr_t)slot->value;
            if (thread->pid == task->pid && thread->tid != task->tid)
                vector_push(&others, thread->tid);
        }
    }
    vector_each(tid, &others)
        thread_states_end(&waits->states, *tid, time);

    if (waits->translator->splits_at_exec || !thread_states_find(&waits->states, task->tid))
        begin_thread(waits, task, STATE_RUNNING, time);
}

static void take_name(struct waits *waits, const struct perf_record *record, uint32_t tid,
                      uint64_t time)
{
    struct task *task = find_task(waits, tid);
    if (task && record->misc & PERF_RECORD_MISC_COMM_EXEC)
        take_exec(waits, task, time);

    const struct watched_thread *thread = thread_states_find(&waits->states, tid);
    if (thread && task && task->name)
        catalog_name_thread(waits->states.catalog, thread->track, task->name);
}

static void take_switch_record(struct waits *waits, const struct perf_record *record,
                               struct perf_origin origin)
{
    struct watched_thread *thread = thread_of(waits, origin.tid, origin.time);

    if (thread && record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        thread_states_leave(&waits->states, thread,
                            !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT), origin.time);
    else if (thread)
        thread_states_run(&waits->states, thread, origin.time);
}

static void take_exit(struct waits *waits, uint32_t tid, uint64_t time)
{
    struct watched_thread *thread = thread_states_find(&waits->states, tid);

    if (thread && waits->is_paused)
        thread_states_skip_one(&waits->states, thread, SKIP_PAUSE, time);
    thread_states_end(&waits->states, tid, time);
}

void waits_take(struct waits *waits, const struct perf_record *record)
{
    struct perf_origin origin = perf_record_origin(record);
    struct bytes body = record->body;
    uint32_t named = (uint32_t)(perf_word(&body) >> 32);
    uint32_t forked = (uint32_t)perf_word(&body);

    advance(waits, origin.time);
    switch (record->type) {
    case PERF_RECORD_FORK:
        begin_thread(waits, find_task(waits, forked), STATE_READY, origin.time);
        break;
    case PERF_RECORD_EXIT:
        take_exit(waits, forked, origin.time);
        break;
    case PERF_RECORD_COMM:
        take_name(waits, record, named, origin.time);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (!waits->is_paused)
            take_switch_record(waits, record, origin);
        break;
    case PERF_RECORD_LOST:
        if (!waits->is_paused && (!waits->watch || record->attributes == &waits->watch->attributes))
            thread_states_skip(&waits->states, SKIP_GAP, origin.time);
        break;
    default:
        break;
    }
}

/* A path comes as its parts, last first, and an empty part is the root. */
static char *file_name_of(const struct seen *seen)
{
    struct bytes name =
        bytes_over(seen->words.next, MIN(seen->sighting.size, bytes_left(&seen->words)));
    const char *part = perf_text(name);
    if (!part || !(seen->sighting.flags & SEEN_FROM_LEAF))
        return text_copy(part);

    char *path = text_copy(part);
    bool is_alone = true;
    for (; *part; is_alone = false) {
        bytes_take(&name, strlen(part) + 1);
        if (!(part = perf_text(name)))
            break;
        text_replace(&path, text_format("%s/%s", part, path));
    }

    /* As /proc names a file that is in no folder, such as an eventfd. */
    if (!part)
        text_replace(&path, text_format(is_alone ? "anon_inode:%s" : ".../%s", path));
    else if (is_alone)
        text_replace(&path, text_copy("/"));
    return path;
}

static void describe_wait(struct waits *waits, struct watched_thread *thread,
                          const struct seen *seen)
{
    const struct bpf_sighting *sighting = &seen->sighting;
    struct wait_cause *cause = &thread->cause;

    if (sighting->flags & SEEN_IN_CALL)
        vector_push(&cause->stack, wait_stacks_call(waits->stacks, sighting->call));
    wait_stacks_add_seen(waits->stacks, waits->watch, seen, &cause->stack);

    cause->flags |= sighting->flags & SEEN_UNINTERRUPTIBLE ? WAIT_UNINTERRUPTIBLE : 0;
    cause->file = thread->next_file;
    thread->next_file = NULL;
    if (sighting->object == OBJECT_FUTEX)
        cause->futex = sighting->value;
    else if (sighting->object != OBJECT_NONE)
        text_replace(&cause->file, text_format("%s:[%" PRIu64 "]",
                                               sighting->object == OBJECT_PIPE ? "pipe" : "socket",
                                               sighting->value));
}

static void take_switch(struct waits *waits, const struct seen *seen)
{
    const struct bpf_sighting *sighting = &seen->sighting;
    uint64_t time = seen->origin.time;
    struct watched_thread *leaving =
        sighting->flags & SEEN_FOLLOWED ? thread_of(waits, seen->origin.tid, time) : NULL;
    struct watched_thread *coming =
        sighting->other ? thread_of(waits, sighting->other, time) : NULL;

    if (leaving) {
        thread_states_leave(&waits->states, leaving, sighting->flags & SEEN_BLOCKING, time);
        describe_wait(waits, leaving, seen);
    }
    if (coming)
        thread_states_run(&waits->states, coming, time);
}

static void take_wake(struct waits *waits, const struct seen *seen)
{
    struct watched_thread *thread = thread_of(waits, seen->sighting.other, seen->origin.time);
    if (!thread || thread->state == STATE_READY)
        return;

    struct wake_up *wake_up = &thread->wake_up;
    wake_up->is_by_interrupt =
        !wait_stacks_of_waker(waits->stacks, waits->watch, seen, &wake_up->stack);
    wake_up->track = NO_TRACK;

    /* One that is outside the recorder's namespace has no id. */
    if (!wake_up->is_by_interrupt && seen->origin.tid != PERF_NO_ID) {
        char name[COMM_SIZE + 1] = "";
        memcpy(name, seen->sighting.comm, COMM_SIZE);
        wake_up->track = thread_states_track_of(
            &waits->states, &(struct thread){seen->origin.pid, seen->origin.tid, name});
    }
    thread_states_wake(&waits->states, thread, seen->origin.time);
}

void waits_take_seen(struct waits *waits, const struct seen *seen)
{
    advance(waits, seen->origin.time);
    if (waits->is_paused)
        return;

    if (seen->sighting.type == SIGHTING_SWITCH) {
        take_switch(waits, seen);
    } else if (seen->sighting.type == SIGHTING_WAKE) {
        take_wake(waits, seen);
    } else {
        struct watched_thread *thread = thread_states_find(&waits->states, seen->origin.tid);
        if (thread)
            text_replace(&thread->next_file, file_name_of(seen));
    }
}

void waits_look(struct waits *waits, uint64_t time, bool at_all)
{
    size_t looks = 0;

    advance(waits, time);
    if (waits->is_paused)
        return;

    map_each(slot, &waits->states.threads) {
        struct watched_thread *thread = (struct watched_thread *)(uintptr_t)slot->value;
        bool is_unexplained = thread->state == STATE_NOT_SEEN ||
                              (thread->state == STATE_BLOCKED && !thread->cause.stack.count);

        if (is_unexplained && !thread->looked_at &&
            (at_all || (thread->since + YOUNGEST_LOOKED_AT < time && looks++ < MOST_LOOKS)))
            thread_look(thread, waits->stacks, waits->wants_stacks);
    }
}

void waits_catch_up(struct waits *waits, uint64_t time, bool at_all)
{
    advance(waits, time);
    if (!waits->is_paused)
        thread_states_catch_up(&waits->states, time, at_all ? 0 : SHORTEST_PART);
}

void waits_finish(struct waits *waits)
{
    thread_states_end_all(&waits->states);
    waits->has_ended = true;
}
