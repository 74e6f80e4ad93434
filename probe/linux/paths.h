/* Finds the file that a module was loaded from. */
#ifndef SONDE_LINUX_PATHS_H
#define SONDE_LINUX_PATHS_H

#include "../core/shared.h"

#include <link.h>

#define SONDE_PATH_SIZE 1024

/* Notes the executable's, while the process attaches and the program has changed nothing yet. */
SONDE_INTERNAL void sonde_paths_start(void);

/*
 * For a module whose code lies from `start` to `end`. Returns false if the recorder will have to
 * look from where this process stands: the path is relative, or the root is another.
 */
SONDE_INTERNAL bool sonde_paths_find(const struct dl_phdr_info *info, uintptr_t start,
                                     uintptr_t end, char path[SONDE_PATH_SIZE]);

#endif
