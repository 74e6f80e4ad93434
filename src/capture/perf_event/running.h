/* The kernel reports only changes. These tell a sideband, from /proc, what is there already. */
#ifndef CAPTURE_PERF_EVENT_RUNNING_H
#define CAPTURE_PERF_EVENT_RUNNING_H

#include "decode/perf/sideband.h"

#include <sys/types.h>

/* Its threads and their names, and its code. Enable the sideband event first, to miss nothing. */
bool running_add_process(struct sideband *sideband, pid_t pid, struct error *error);

/* The same, and for its descendants too. */
bool running_add_process_tree(struct sideband *sideband, pid_t pid, struct error *error);

/* The kernel's symbols and modules. */
void running_add_kernel(struct sideband *sideband);

/* The same for modules alone, from the text of /proc/modules, which it cuts up. */
void running_add_modules(struct sideband *sideband, char *text);

#endif
