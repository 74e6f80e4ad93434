#include "model/task_tracks.h"

#include "model/recording.h"

struct track_type *task_tracks_add_type(struct catalog *catalog, const char *source,
                                        enum unit clock, unsigned capabilities)
{
    return catalog_add_type(catalog, track_type_timed(TRACK_STATES, source, clock,
                                                      HAS_TIMELINE | HAS_TASKS | capabilities));
}

static struct tracked_task *add_task(struct task_tracks *tasks, uint64_t handle, uint32_t work,
                                     uint32_t states)
{
    struct tracked_task *task = memory_new(struct tracked_task);

    *task = (struct tracked_task){handle, work, states, (uint32_t)tasks->list.count,
                                  TASK_STATE_UNKNOWN};
    vector_push(&tasks->list, task);
    map_put(&tasks->by_handle, handle, (uintptr_t)task);
    return task;
}

/* A task's two tracks were added one after the other, and after the processor's own. */
void task_tracks_adopt(struct task_tracks *tasks)
{
    const struct catalog *catalog = tasks->catalog;
    uint32_t own = catalog_find_track(catalog, tasks->work_type);
    if (own == NO_TRACK)
        return;

    for (uint32_t id = own + 2; id < catalog->tracks.count && tasks->list.count < MOST_TASKS;
         id++) {
        if (catalog_type_of(catalog, id) == tasks->states_type &&
            catalog_type_of(catalog, id - 1) == tasks->work_type)
            add_task(tasks, catalog_thread_of(catalog, id)->tid, id - 1, id);
    }
}

/* The batcher keeps the error, so it is left alone after a failure. */
static void send(struct task_tracks *tasks, uint32_t track, const struct event *event,
                 const struct detail *detail)
{
    if (tasks->has_failed)
        return;

    batcher_begin(&tasks->batcher, tasks->sink, track, 0);
    if (event)
        batcher_add_detailed(&tasks->batcher, event->kind, event->id, event->time, detail);
    tasks->has_failed = !batcher_finish(&tasks->batcher, !event, IGNORED_ERROR);
}

static void end_track(struct task_tracks *tasks, uint32_t track)
{
    send(tasks, track, NULL, NULL);
}

static void skip_until(struct task_tracks *tasks, struct tracked_task *task,
                       enum skip_reason reason, uint64_t time)
{
    if (!task->has_begun || task->has_ended || time <= task->since)
        return;

    send(tasks, task->states, &(struct event){time, reason, EVENT_SKIP}, NULL);
    task->since = time;
}

/* Gives the time since the track's last event to the task's state. */
static void account(struct task_tracks *tasks, struct tracked_task *task, uint64_t time,
                    unsigned flags)
{
    unsigned state = task == tasks->running ? STATE_RUNNING : task->state;
    if (task->has_ended)
        return;

    if (!task->has_begun) {
        send(tasks, task->states, &(struct event){time, 0, EVENT_TICK}, NULL);
        task->has_begun = true;
        task->since = time;
    } else if (state == TASK_STATE_UNKNOWN) {
        skip_until(tasks, task, SKIP_SWITCHED_OUT, time);
    } else if (time > task->since) {
        uint64_t value = flags | (state == STATE_READY && task->was_preempted ? WAIT_PREEMPTED : 0);

        send(tasks, task->states, &(struct event){time, state, EVENT_STATE},
             value ? &(struct detail){DETAIL_WAIT, &value, 1} : NULL);
        task->since = time;
    }
}

static void end_states(struct task_tracks *tasks, struct tracked_task *task)
{
    if (!task->has_ended)
        end_track(tasks, task->states);
    task->has_ended = true;
}

struct tracked_task *task_tracks_reach(struct task_tracks *tasks, uint64_t handle, const char *name,
                                       uint64_t time)
{
    struct catalog *catalog = tasks->catalog;
    struct tracked_task *task = task_tracks_find(tasks, handle);
    const char *known = task ? catalog_thread_of(catalog, task->states)->name : NULL;

    if (task && name && !known)
        catalog_name_thread(catalog, task->states, name);
    if (task && (!name || !known || strcmp(name, known) == 0))
        return task;

    if (task)
        task_tracks_delete(tasks, task, time);
    if (!diagnostics_check_limit(diagnostics_of(catalog), tasks->list.count, MOST_TASKS, "tasks") ||
        !diagnostics_check_limit(diagnostics_of(catalog), catalog->tracks.count + 1, MOST_TRACKS,
                                 "tracks"))
        return NULL;

    uint32_t thread =
        catalog_add_thread(catalog, &(struct thread){tasks->pid, handle, (char *)name});
    uint32_t work = catalog_add_track(catalog, (struct track){tasks->work_type, thread}, NULL);
    return add_task(tasks, handle, work,
                    catalog_add_track(catalog, (struct track){tasks->states_type, thread}, NULL));
}

void task_tracks_switch(struct task_tracks *tasks, struct tracked_task *task, uint64_t time)
{
    struct tracked_task *before = tasks->running;
    if (task == before)
        return;

    if (before) {
        account(tasks, before, time, 0);
        before->was_preempted = before->state == STATE_READY;
        if (before->is_deleted)
            end_states(tasks, before);
    }
    if (task)
        account(tasks, task, time, 0);
    tasks->running = task;
}

void task_tracks_set_state(struct task_tracks *tasks, struct tracked_task *task, unsigned state,
                           uint64_t time)
{
    if (state == task->state)
        return;

    if (task != tasks->running)
        account(tasks, task, time, 0);
    task->state = state;
    task->was_preempted = false;
}

void task_tracks_delete(struct task_tracks *tasks, struct tracked_task *task, uint64_t time)
{
    if (task->is_deleted)
        return;

    task->is_deleted = true;
    if (task_tracks_find(tasks, task->handle) == task)
        map_remove(&tasks->by_handle, task->handle);
    if (task != tasks->running) {
        account(tasks, task, time, 0);
        end_states(tasks, task);
    }
}

void task_tracks_catch_up(struct task_tracks *tasks, uint64_t time)
{
    vector_each(task, &tasks->list) {
        if ((*task)->has_begun)
            account(tasks, *task, time, WAIT_GOES_ON);
    }
}

void task_tracks_skip(struct task_tracks *tasks, enum skip_reason reason, uint64_t start,
                      uint64_t end)
{
    task_tracks_catch_up(tasks, start);
    vector_each(task, &tasks->list)
        skip_until(tasks, *task, reason, end);
}

void task_tracks_finish(struct task_tracks *tasks, uint64_t time)
{
    task_tracks_catch_up(tasks, time);
    tasks->running = NULL;
    vector_each(task, &tasks->list) {
        end_states(tasks, *task);
        end_track(tasks, (*task)->work);
    }
}

void task_tracks_warn_of_gaps(const struct task_tracks *tasks, uint64_t lost, uint64_t total,
                              const char *remedy)
{
    const uint64_t points = 100;

    if (tasks->list.count && lost > total / points)
        diagnostics_warn(diagnostics_of(tasks->catalog), "task-switches-lost",
                         "gaps hid which task ran for {percent}% of the time, so tasks' shares "
                         "may be off by as much; {}",
                         lost * points / total, remedy);
}

bool task_tracks_check(const struct task_tracks *tasks, struct error *error)
{
    if (tasks->has_failed)
        *error = tasks->batcher.error;
    return !tasks->has_failed;
}

void task_tracks_free(struct task_tracks *tasks)
{
    vector_each(task, &tasks->list)
        free(*task);
    vector_free(&tasks->list);
    map_free(&tasks->by_handle);
}
