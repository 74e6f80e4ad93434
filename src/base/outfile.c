#include "base/outfile.h"

#include "base/files.h"
#include "base/map.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 16

static bool is_foreign_link(const char *path)
{
    struct stat status;
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;

    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid != 0 &&
           status.st_uid != geteuid() && !(invoker && status.st_uid == strtoul(invoker, NULL, 10));
}

/* Anyone may go through a colleague's link to a folder, except root. */
static bool check_links(char *path, struct error *error)
{
    for (char *end = path + 1; end[-1]; end++) {
        char next = *end;
        if (next && (next != '/' || geteuid() != 0))
            continue;

        *end = '\0';
        if (is_foreign_link(path)) {
            error_set(error, "%s is a symbolic link that belongs to another user", path);
            return error_advise(error, "remove it, or name the file that it leads to");
        }
        *end = next;
    }
    return true;
}

/* Names such as /dev/stdout, which stand for something that is open already. */
static bool names_descriptor(const char *path)
{
    return text_after(path, "/dev/std") || text_after(path, "/dev/fd/") ||
           text_after(path, "/proc/self/fd/");
}

static bool follow_links(char **path, struct error *error)
{
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX];
        if (!check_links(*path, error))
            return false;

        ssize_t length = names_descriptor(*path) ? -1 : readlink(*path, target, sizeof(target) - 1);
        if (length < 0)
            return true;

        target[length] = '\0';
        char *directory = path_directory(*path);
        text_replace(path,
                     *target == '/' ? text_copy(target) : text_format("%s/%s", directory, target));
        free(directory);
    }
    errno = ELOOP;
    return error_set_system(error, "cannot write %s", *path);
}

static char *temporary_name(const char *path)
{
    char *directory = path_directory(path);
    char *name = text_format("%s/.sonde-%d-%llx", directory, getpid(),
                             (unsigned long long)map_key_of_text(units_now(), path));
    free(directory);
    return name;
}

static int open_unpublished(struct outfile *file, mode_t mode)
{
    char *directory = path_directory(file->path);
    bool can_link = access("/proc/self/fd", X_OK) == 0;
    int descriptor = can_link ? open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;

    free(directory);
    if (descriptor >= 0)
        return descriptor;

    file->temporary = temporary_name(file->path);
    return open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static bool open_resolved(struct outfile *file, mode_t mode, struct error *error)
{
    struct stat status;
    bool is_standard = strcmp(file->path, "-") == 0;
    bool exists = lstat(file->path, &status) == 0;
    if (!exists && !is_standard && (errno != ENOENT || !*path_base(file->path)))
        return error_set_system(error, "cannot write %s", file->path);

    file->is_direct = is_standard || (exists && !S_ISREG(status.st_mode));
    file->is_published = file->is_direct;
    if (is_standard)
        file->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (file->is_direct)
        file->descriptor = open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY |
                                                (names_descriptor(file->path) ? 0 : O_NOFOLLOW));
    else
        file->descriptor = open_unpublished(file, mode);

    return file->descriptor >= 0 || error_set_system(error, "cannot write %s", file->path);
}

bool outfile_open(struct outfile *file, const char *path, mode_t mode, struct error *error)
{
    *file = (struct outfile){.descriptor = -1, .path = text_copy(path)};
    if (follow_links(&file->path, error) && open_resolved(file, mode, error))
        return true;

    if (!error->remedy[0])
        error_advise(error, "use -o to name a file in a folder that you can write to");
    free(file->path);
    free(file->temporary);
    *file = (struct outfile){0};
    return false;
}

static bool give_temporary_name(struct outfile *file)
{
    char link[64];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", file->descriptor);
    file->temporary = temporary_name(file->path);
    return linkat(AT_FDCWD, link, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) == 0;
}

bool outfile_publish(struct outfile *file, bool keep_old, struct error *error)
{
    if (file->is_published)
        return true;
    if (!file->temporary && !give_temporary_name(file))
        return error_set_system(error, "cannot create %s", file->path);

    char *old = text_format("%s.old", file->path);
    if (keep_old && rename(file->path, old) != 0 && errno != ENOENT)
        error_set_system(error, "cannot keep the previous %s as %s", file->path, old);
    else if (rename(file->temporary, file->path) != 0)
        error_set_system(error, "cannot create %s", file->path);
    else
        file->is_published = true;

    free(old);
    return file->is_published;
}

void outfile_close(struct outfile *file)
{
    if (!file->path)
        return;

    if (file->temporary && !file->is_published)
        unlink(file->temporary);
    close(file->descriptor);
    free(file->temporary);
    free(file->path);
    *file = (struct outfile){0};
}
