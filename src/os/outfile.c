#include "os/outfile.h"

#include "base/map.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void choose_temporary_name(struct outfile *file)
{
    file->temporary = text_format(".sonde-%d-%llx", getpid(),
                                  (unsigned long long)map_key_of_text(time_now(), file->path));
}

static int open_unpublished(struct outfile *file, mode_t mode)
{
    int folder = file->target.folder;
    bool can_link = access("/proc/self/fd", X_OK) == 0;
    int descriptor = can_link ? openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;
    if (descriptor >= 0)
        return descriptor;

    choose_temporary_name(file);
    return openat(folder, file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/* Some file systems have no owners. It then stays root's, which does no harm. */
static bool hand_to_invoker(const struct outfile *file)
{
    struct stat folder;

    return fstat(file->target.folder, &folder) == 0 && safe_path_is_invoker(folder.st_uid) &&
           fchown(file->descriptor, folder.st_uid, folder.st_gid) == 0;
}

static int open_in_place(struct outfile *file, mode_t mode)
{
    const struct safe_path *target = &file->target;
    struct stat status;

    file->is_direct = fstatat(target->folder, target->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                      !S_ISREG(status.st_mode);
    if (!file->is_direct)
        return open_unpublished(file, mode);
    return openat(target->folder, target->name,
                  O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | target->nofollow);
}

bool outfile_open(struct outfile *file, const char *path, mode_t mode, struct error *error)
{
    bool is_standard = strcmp(path, "-") == 0;

    *file = (struct outfile){.is_direct = is_standard};
    if (is_standard || safe_path_follow(&file->target, path, error)) {
        file->path = text_copy(is_standard ? path : file->target.path);
        file->descriptor =
            is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_in_place(file, mode);
        file->is_published = file->is_direct;
        if (file->descriptor >= 0 && !file->is_direct)
            hand_to_invoker(file);
        if (file->descriptor >= 0)
            return true;
        error_set_system(error, "cannot write %s", file->path);
    }

    if (!error->remedy[0])
        error_advise(error, "use -o to name a file in a folder that you can write to");
    outfile_close(file);
    return false;
}

static bool give_temporary_name(struct outfile *file)
{
    char link[64];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", file->descriptor);
    choose_temporary_name(file);
    return linkat(AT_FDCWD, link, file->target.folder, file->temporary, AT_SYMLINK_FOLLOW) == 0;
}

bool outfile_publish(struct outfile *file, bool keep_old, struct error *error)
{
    if (file->is_published)
        return true;
    if (!file->temporary && !give_temporary_name(file))
        return error_set_system(error, "cannot create %s", file->path);

    int folder = file->target.folder;
    const char *name = file->target.name;
    AUTO_FREE char *old = text_format("%s.old", name);
    if (keep_old && renameat(folder, name, folder, old) != 0 && errno != ENOENT)
        error_set_system(error, "cannot keep the previous %s as %s.old", file->path, file->path);
    else if (renameat(folder, file->temporary, folder, name) != 0)
        error_set_system(error, "cannot create %s", file->path);
    else
        file->is_published = true;

    return file->is_published;
}

void outfile_close(struct outfile *file)
{
    if (!file->path)
        return;

    if (file->temporary && !file->is_published)
        unlinkat(file->target.folder, file->temporary, 0);
    if (file->descriptor >= 0)
        close(file->descriptor);
    safe_path_free(&file->target);
    free(file->temporary);
    free(file->path);
    *file = (struct outfile){0};
}
