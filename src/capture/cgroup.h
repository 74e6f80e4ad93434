/* Control groups of version 2: finding one, and listing its processes. */
#ifndef CAPTURE_CGROUP_H
#define CAPTURE_CGROUP_H

#include "base/vector.h"

/*
 * Takes a cgroup's folder, or its path as /proc/PID/cgroup gives it, with or without the "0::".
 * Returns a descriptor of the folder and sets its path, for the caller to free; or returns -1.
 */
int cgroup_open(const char *name, char **folder, struct error *error);

/* With those of the cgroups below it, each once. The caller frees the list. */
id_list cgroup_processes(int cgroup);

bool cgroup_is_removed(int cgroup);

#endif
