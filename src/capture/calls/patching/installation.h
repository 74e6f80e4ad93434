/* Patches one process, and gives it its own code back. */
#ifndef CAPTURE_CALLS_PATCHING_INSTALLATION_H
#define CAPTURE_CALLS_PATCHING_INSTALLATION_H

#include "capture/calls/patching/agent_image.h"
#include "capture/calls/patching/binaries.h"

struct installer {
    struct binaries binaries;
    struct agent_image agent;
    const struct region *region;
    uint64_t id; /* in its areas' headers */
    uint64_t longest_pause;
    size_t plans_used;
    placed_plan_list fresh; /* those that have been installed since the caller last emptied this */
};

/* Patches whatever the process has mapped and is not patched yet. It is stopped only if any is; and
 * if none of that code has run, only the thread that has loaded it, unless that is 0. */
bool installation_update(struct installer *installer, pid_t pid, pid_t loader, struct error *error);

/* The same for a child that tracee_await_exec() was given. */
bool installation_after_exec(struct installer *installer, pid_t pid, struct error *error);

/* Whether the process has any of this installer's areas. */
bool installation_is_in(const struct installer *installer, pid_t pid);

/* Whether this user may not read its memory, and so cannot tell. A process can bring that about. */
bool installation_is_hidden(pid_t pid);

/* The region has been closed. If only the unmapping fails, `is_restored` is set all the same. */
bool installation_remove(struct installer *installer, pid_t pid, bool *is_restored,
                         struct error *error);

#endif
