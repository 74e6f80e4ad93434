#include "capture/calls/module_paths.h"

#include "base/memory.h"
#include "capture/calls/procfs.h"

#include <sys/stat.h>

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

void module_paths_resolve(char **path, pid_t pid)
{
    char *view = !**path         ? text_format("/proc/%d/exe", pid)
                 : **path == '/' ? text_format("/proc/%d/root%s", pid, *path)
                                 : text_format("/proc/%d/cwd/%s", pid, *path);
    struct stat file;

    if (stat(view, &file) == 0 && !(**path == '/' && is_same_file(*path, &file)) &&
        procfs_is_descendant(pid)) {
        /* A file in another mount namespace has no other path here. */
        char *lasting = realpath(view, NULL);
        text_replace(path, text_copy(is_same_file(lasting, &file) ? lasting : view));
        free(lasting);
    }
    free(view);
}
