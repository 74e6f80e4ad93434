/*
 * Writes to an RTOS's pointer to its current task, as tracks of states. Only the time between
 * packets that were seen is given to a task, so none gets a pause or a gap.
 */
#ifndef DECODE_CORESIGHT_TASK_SWITCHES_H
#define DECODE_CORESIGHT_TASK_SWITCHES_H

#include "model/task_tracks.h"

/* All zero is one for a trace with no tasks, and may be used as such. */
struct task_switches {
    struct task_tracks tracks;
    uint64_t handle; /* the pointer's value; 0 if it is not known */
    uint64_t seen;   /* the time of the latest sample or write */
    uint64_t next_catch_up;
    bool has_broken_off;
    enum skip_reason reason; /* for that */
    uint64_t lost;           /* the time from gaps to the switches after them */
    uint64_t known;          /* the time that some task has been given */
};

/* For a catalog that has a type for the states of tasks. */
void task_switches_start(struct task_switches *switches, struct catalog *catalog);

static inline bool task_switches_are_on(const struct task_switches *switches)
{
    return switches->tracks.states_type;
}

/* The time up to the next sample or write is nobody's. The pointer then has this value. */
void task_switches_break_off(struct task_switches *switches, enum skip_reason reason,
                             uint64_t handle);

/* For a sample or, once `handle` is set, a write. Returns the task that runs, or null. */
const struct tracked_task *task_switches_see(struct task_switches *switches, uint64_t time);

/* Ends the tracks, and warns if gaps hid the task for long enough to move the shares. */
void task_switches_finish(struct task_switches *switches);

#endif
