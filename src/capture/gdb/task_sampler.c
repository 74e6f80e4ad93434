#include "capture/gdb/task_sampler.h"

#include "model/recording.h"

#define LISTING_PERIOD (100 * MILLISECOND)

/* Any stub's packets hold this much. */
#define LARGEST_READ 128

/* A stop can catch a task between two lists, but hardly twice in a row. */
#define MOST_ABSENCES 2

static bool read_memory(void *context, uint64_t address, size_t size, uint8_t *bytes)
{
    struct task_sampler *sampler = context;

    for (size_t done = 0; done < size;) {
        size_t part = MIN(size - done, LARGEST_READ);
        const char *digits =
            sampler->error->code
                ? NULL
                : target_read_memory(sampler->target, address + done, part, sampler->error);
        if (!digits)
            return false;

        for (; part; part--, digits += 2)
            bytes[done++] = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    }
    return true;
}

void task_sampler_start(struct task_sampler *sampler, struct catalog *catalog,
                        struct track_type *samples)
{
    if (!sampler->rtos.kind)
        return;

    rtos_describe(&sampler->rtos, catalog);
    sampler->tracks.catalog = catalog;
    sampler->tracks.work_type = samples;
    sampler->tracks.states_type = task_tracks_add_type(
        catalog, samples->source, samples->clock,
        HAS_SAMPLED_STATES | (sampler->rtos.ready_lists_size ? 0 : HAS_ONLY_RUNNING));
}

/* Null if no task is there. */
static struct tracked_task *identify(struct task_sampler *sampler, uint64_t handle)
{
    AUTO_FREE char *name =
        rtos_read_name(&sampler->rtos, &(struct rtos_memory){read_memory, sampler}, handle);

    return name ? task_tracks_reach(&sampler->tracks, handle, name, sampler->time) : NULL;
}

/* Each that was found is a key of the result. */
static struct map list_tasks(struct task_sampler *sampler, bool only_ready)
{
    AUTO_FREE handle_list handles = {0};
    struct map found = {0};

    sampler->rtos.kind->list_tasks(&sampler->rtos, &(struct rtos_memory){read_memory, sampler},
                                   only_ready, &handles);
    vector_each(handle, &handles) {
        if ((only_ready && task_tracks_find(&sampler->tracks, *handle)) ||
            identify(sampler, *handle))
            map_put(&found, *handle, true);
    }
    return found;
}

/* Finds the tasks that never run, and those that are no more. */
static void list_all(struct task_sampler *sampler)
{
    AUTO_FREE struct map found = list_tasks(sampler, false);

    vector_each(task, &sampler->tracks.list) {
        uint32_t *absences = vector_reach(&sampler->absences, (*task)->index);

        *absences = map_get(&found, (*task)->handle) ? 0 : *absences + 1;
        if (*absences >= MOST_ABSENCES && *task != sampler->tracks.running)
            task_tracks_delete(&sampler->tracks, *task, sampler->time);
    }
}

static void note_states(struct task_sampler *sampler)
{
    AUTO_FREE struct map ready = list_tasks(sampler, true);

    vector_each(task, &sampler->tracks.list) {
        if (!(*task)->is_deleted)
            task_tracks_set_state(&sampler->tracks, *task,
                                  map_get(&ready, (*task)->handle) ? STATE_READY : STATE_BLOCKED,
                                  sampler->time);
    }
}

bool task_sampler_look(struct task_sampler *sampler, uint64_t time, struct sink *sink,
                       struct error *error)
{
    struct task_tracks *tracks = &sampler->tracks;
    if (!sampler->rtos.kind)
        return true;

    tracks->sink = sink;
    if (sampler->was_paused)
        task_tracks_skip(tracks, SKIP_PAUSE, sampler->time, time);
    sampler->was_paused = false;
    sampler->time = time;
    sampler->error = error;
    error->code = ERROR_NONE;

    if (sampler->target->threads.count > 1) {
        diagnostics_warn(diagnostics_of(tracks->catalog), "tasks-unseen",
                         "tasks are not shown, as the stub has several processors or threads; "
                         "with OpenOCD, leave out its own -rtos");
        task_tracks_switch(tracks, NULL, time);
        return task_tracks_check(tracks, error);
    }

    /* Before the scheduler starts, the lists may hold whatever the memory did. */
    uint64_t current =
        rtos_read_current(&sampler->rtos, &(struct rtos_memory){read_memory, sampler});
    struct tracked_task *running = identify(sampler, current);
    bool is_due = time >= sampler->next_listing;
    if (running && sampler->rtos.ready_lists_size) {
        if (is_due)
            list_all(sampler);
        note_states(sampler);
    }

    task_tracks_switch(tracks, running, time);
    if (running && is_due) {
        task_tracks_catch_up(tracks, time);
        sampler->next_listing = time + LISTING_PERIOD;
    }
    return !error->code && task_tracks_check(tracks, error);
}

bool task_sampler_finish(struct task_sampler *sampler, struct sink *sink, struct error *error)
{
    if (!sampler->rtos.kind)
        return true;

    sampler->tracks.sink = sink;
    task_tracks_finish(&sampler->tracks, sampler->time);
    return task_tracks_check(&sampler->tracks, error);
}

void task_sampler_free(struct task_sampler *sampler)
{
    task_tracks_free(&sampler->tracks);
    vector_free(&sampler->absences);
}
