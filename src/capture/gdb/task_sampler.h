/* Asks a stopped target which of its RTOS's tasks runs, and which others could. */
#ifndef CAPTURE_GDB_TASK_SAMPLER_H
#define CAPTURE_GDB_TASK_SAMPLER_H

#include "capture/gdb/target.h"
#include "model/task_tracks.h"
#include "symbols/rtos/rtos.h"

/* Set `target`, fill in `rtos`, and leave the rest zero. With no RTOS, nothing here does anything.
 */
struct task_sampler {
    struct target *target;
    struct rtos rtos;

    struct task_tracks tracks;
    struct error *error; /* of the look that is under way */
    uint64_t time;       /* of the last look */
    uint64_t next_listing;
    bool was_paused;
    id_list absences; /* by task: from how many listings in a row it was missing */
};

/* Tasks' samples will be of this type. */
void task_sampler_start(struct task_sampler *sampler, struct catalog *catalog,
                        struct track_type *samples);

/* Brings the tasks' states up to date, and `tracks.running` with them. */
bool task_sampler_look(struct task_sampler *sampler, uint64_t time, struct sink *sink,
                       struct error *error);

/* Once the stacks of the tasks' samples are empty. */
bool task_sampler_finish(struct task_sampler *sampler, struct sink *sink, struct error *error);

void task_sampler_free(struct task_sampler *sampler);

#endif
