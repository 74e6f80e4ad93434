/* The latest of the files that this process has written. It deletes the earlier ones. */
#ifndef OS_KEPT_FILES_H
#define OS_KEPT_FILES_H

#include "base/vector.h"

#include <sys/stat.h>

struct kept_file {
    char *path;
    struct stat status;
};

/* All zero keeps every file. */
struct kept_files {
    uint64_t limit;
    VECTOR(struct kept_file) files; /* oldest first */
};

/*
 * Adds a file that is whole, and deletes the oldest if there are now too many. A file that has been
 * changed or replaced since it was added is left alone. Fails if one could not be deleted.
 */
bool kept_files_add(struct kept_files *kept, const char *path, struct error *error);

void kept_files_free(struct kept_files *kept);

#endif
