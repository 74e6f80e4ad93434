/*
 * Turns what an RTOS does on one processor into threads. Each task gets a track of states, which is
 * written here, and a track for its work, on which the source puts its calls or samples while it
 * runs. One task runs at a time, so their running times add up to the run. A thread's id is its
 * task's handle, which is the address of its control block. Times must not run backwards.
 */
#ifndef MODEL_TASK_TRACKS_H
#define MODEL_TASK_TRACKS_H

#include "model/batcher.h"

#define MOST_TASKS 4096

/* Besides STATE_READY and STATE_BLOCKED. */
#define TASK_STATE_UNKNOWN STATES

struct tracked_task {
    uint64_t handle;
    uint32_t work; /* its two tracks */
    uint32_t states;
    uint32_t index; /* in the list */

    /* The rest is private. */
    unsigned state; /* when it does not run */
    uint64_t since; /* the time of the last event on its track of states */
    bool has_begun;
    bool was_preempted;
    bool is_deleted;
    bool has_ended;
};

/* Set the first four members, and leave the rest zero. Set `sink` before anything is told. */
struct task_tracks {
    struct catalog *catalog;
    struct track_type *work_type;
    struct track_type *states_type; /* from task_tracks_add_type() */
    uint64_t pid;
    struct sink *sink;

    VECTOR(struct tracked_task *) list; /* all that there have been */
    struct tracked_task *running;       /* or null */

    struct map by_handle;
    bool has_failed;
    struct batcher batcher;
};

/* Pass HAS_ONLY_RUNNING or HAS_SAMPLED_STATES where they are true of the source. */
struct track_type *task_tracks_add_type(struct catalog *catalog, const char *source,
                                        enum unit clock, unsigned capabilities);

/* For a catalog that was read from a file: its tasks keep their tracks and names. */
void task_tracks_adopt(struct task_tracks *tasks);

/* Null if no live task has the handle. */
static inline struct tracked_task *task_tracks_find(const struct task_tracks *tasks,
                                                    uint64_t handle)
{
    return map_get_pointer(&tasks->by_handle, handle);
}

/*
 * The task with a handle, which is added if it is new, in an unknown state. The name may be null.
 * If it is not the one that the task had, that task has been deleted, and this is another. Returns
 * null, with a warning, past MOST_TASKS.
 */
struct tracked_task *task_tracks_reach(struct task_tracks *tasks, uint64_t handle, const char *name,
                                       uint64_t time);

/* From now on this task runs. With null, none is known to. */
void task_tracks_switch(struct task_tracks *tasks, struct tracked_task *task, uint64_t time);

/* What it is from now on, whenever it does not run. A task that is preempted stays ready. */
void task_tracks_set_state(struct task_tracks *tasks, struct tracked_task *task, unsigned state,
                           uint64_t time);

/* Its handle is free at once. If it is running, its states end when another runs. */
void task_tracks_delete(struct task_tracks *tasks, struct tracked_task *task, uint64_t time);

/* Nothing is known of any task between two times. Afterwards each is taken to be as it was. */
void task_tracks_skip(struct task_tracks *tasks, enum skip_reason reason, uint64_t start,
                      uint64_t end);

/* Puts the present states on the tracks as far as they have got, so that a crash loses little. */
void task_tracks_catch_up(struct task_tracks *tasks, uint64_t time);

/* Ends both tracks of every task. The source must have emptied their stacks. */
void task_tracks_finish(struct task_tracks *tasks, uint64_t time);

/* Warns if the time that gaps kept from every task could move a share by a point. */
void task_tracks_warn_of_gaps(const struct task_tracks *tasks, uint64_t lost, uint64_t total,
                              const char *remedy);

/* Returns false if the sink has failed. */
bool task_tracks_check(const struct task_tracks *tasks, struct error *error);

void task_tracks_free(struct task_tracks *tasks);

#endif
