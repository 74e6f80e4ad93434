/* A probe names a file as its own process sees it: from another folder, or under another root. */
#ifndef CAPTURE_CALLS_MODULE_PATHS_H
#define CAPTURE_CALLS_MODULE_PATHS_H

#include <sys/types.h>

/* Replaces the path with one that leads there from here, if the process is a live descendant. */
void module_paths_resolve(char **path, pid_t pid);

#endif
