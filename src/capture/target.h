/* What is recorded when it is not a command: running processes, a cgroup, or the whole machine. */
#ifndef CAPTURE_TARGET_H
#define CAPTURE_TARGET_H

#include "base/options.h"
#include "model/catalog.h"

/* At most one of the three kinds is set. All zero is none: the command is what is recorded. */
struct capture_target {
    text_list pid_lists; /* as they were typed */
    id_list pids;        /* each with its descendants; once open, none descends from another */

    const char *cgroup; /* as it was typed; it counts with its descendants */
    char *cgroup_folder;
    int cgroup_descriptor; /* of that folder, if that is set */
    uint64_t cgroup_id;    /* as BPF's helpers give it */

    bool is_machine;
};

/* The settings of both are a struct capture_target. The second is for a source that takes one PID.
 */
extern const struct option_spec capture_target_options[];
extern const struct option_spec capture_target_pid_options[];

static inline bool capture_target_is_set(const struct capture_target *target)
{
    return target->pids.count || target->cgroup || target->is_machine;
}

/* Whether it is watched by processor, and not by thread. A command then only says for how long. */
static inline bool capture_target_is_wide(const struct capture_target *target)
{
    return target->cgroup || target->is_machine;
}

/* Judges the options alone, and fills in `pids`. A failure is wrong usage. */
bool capture_target_parse(struct capture_target *target, bool has_command, struct error *error);

/* Finds the processes or the cgroup. Free the target either way. */
bool capture_target_open(struct capture_target *target, struct error *error);

/* The processes that it has at this moment, each once. The caller frees the list. */
id_list capture_target_processes(const struct capture_target *target);

/* Whether it is a cgroup that has been removed. */
bool capture_target_is_removed(const struct capture_target *target);

/* Puts it in the recording's metadata. */
void capture_target_describe(const struct capture_target *target, struct catalog *catalog);

void capture_target_free(struct capture_target *target);

#endif
