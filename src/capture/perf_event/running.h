/* The kernel reports only changes. These tell a sideband, from /proc, what is there already. */
#ifndef CAPTURE_PERF_EVENT_RUNNING_H
#define CAPTURE_PERF_EVENT_RUNNING_H

#include "capture/target.h"
#include "decode/perf/sideband.h"

#include <sys/types.h>

/* Its threads and their names, and its code. Enable the sideband event first, to miss nothing. */
bool running_add_process(struct sideband *sideband, pid_t pid, struct error *error);

/* The same for every process of a target. */
bool running_add_target(struct sideband *sideband, const struct capture_target *target,
                        struct error *error);

/*
 * A translator's `meet`, for a cgroup or the machine. It reads up on a process that has moved in,
 * and leaves out what has no id: the idle task, and tasks outside this PID namespace.
 */
bool running_meet_task(struct sideband *sideband, struct task *task);

/* The kernel's symbols and modules. */
void running_add_kernel(struct sideband *sideband);

/* The same for modules alone, from the text of /proc/modules, which it cuts up. */
void running_add_modules(struct sideband *sideband, char *text);

#endif
