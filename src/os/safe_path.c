#include "os/safe_path.h"

#include "base/memory.h"
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_LINKS 40
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

struct path_walk {
    struct safe_path *resolved; /* its path is the folder's, with a slash, until the end */
    char *rest;
    unsigned links;
    bool has_arrived;
};

bool safe_path_is_invoker(uid_t user)
{
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    return invoker && user == strtoul(invoker, NULL, 10);
}

bool safe_path_is_foreign(uid_t owner)
{
    return owner != 0 && owner != geteuid() && !safe_path_is_invoker(owner);
}

/* The kernel's links lead to an object, which their text may not name. */
static bool is_kernels(int link)
{
    struct statfs system;
    return fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Takes over the folder, which may have failed to open, and its path. */
static bool move_to(struct safe_path *resolved, int folder, char *path)
{
    text_replace(&resolved->path, path);
    if (folder < 0)
        return false;
    if (resolved->folder >= 0)
        close(resolved->folder);
    resolved->folder = folder;
    return true;
}

static bool put_target_first(struct path_walk *walk, int link)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target));
    if (length <= 0)
        return false;
    if (++walk->links > MOST_LINKS) {
        errno = ELOOP;
        return false;
    }

    text_replace(&walk->rest, text_format("%.*s%s", (int)length, target, walk->rest));
    return *target != '/' || move_to(walk->resolved, open("/", FOLDER_FLAGS), text_copy("/"));
}

/* `entry` is what the resolved name refers to. Leaves the reason for a failure in errno. */
static bool pass(struct path_walk *walk, int entry, bool is_link)
{
    struct safe_path *resolved = walk->resolved;

    if (is_link && !is_kernels(entry))
        return put_target_first(walk, entry);

    resolved->nofollow = is_link ? 0 : O_NOFOLLOW;
    walk->has_arrived = !*walk->rest;
    if (walk->has_arrived)
        return true;

    char *path = text_format("%s%s/", resolved->path, resolved->name);
    return move_to(resolved,
                   openat(resolved->folder, resolved->name, FOLDER_FLAGS | resolved->nofollow),
                   path);
}

static bool step(struct path_walk *walk, const char *whole, struct error *error)
{
    struct safe_path *resolved = walk->resolved;
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");

    text_replace(&resolved->name, length ? text_copy_bytes(start, length) : text_copy("."));
    text_replace(&walk->rest, text_copy(start + length));

    struct stat status = {0};
    AUTO_CLOSE int entry =
        openat(resolved->folder, resolved->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    bool ok = entry >= 0 ? fstat(entry, &status) == 0 : errno == ENOENT;

    /* Anyone may go through a colleague's link to a folder, except root. */
    if (S_ISLNK(status.st_mode) && safe_path_is_foreign(status.st_uid) &&
        (!*walk->rest || !geteuid())) {
        error_set(error, ERROR_PERMISSION, "%s%s is a symbolic link that belongs to another user",
                  resolved->path, resolved->name);
        ok = error_advise(error, "remove it, or name the file that it leads to");
    } else if (!ok || !pass(walk, entry, S_ISLNK(status.st_mode))) {
        ok = error_set_system(error, "cannot write %s", whole);
    }
    return ok;
}

bool safe_path_follow(struct safe_path *resolved, const char *path, struct error *error)
{
    struct path_walk walk = {resolved, text_copy(path)};
    bool is_absolute = *path == '/';

    *resolved = (struct safe_path){.path = text_copy(is_absolute ? "/" : "")};
    resolved->folder = open(is_absolute ? "/" : ".", FOLDER_FLAGS);
    bool ok = resolved->folder >= 0 || error_set_system(error, "cannot write %s", path);
    while (ok && !walk.has_arrived)
        ok = step(&walk, path, error);

    if (ok)
        text_replace(&resolved->path, text_format("%s%s", resolved->path, resolved->name));
    else
        safe_path_free(resolved);
    free(walk.rest);
    return ok;
}

void safe_path_free(struct safe_path *resolved)
{
    if (resolved->path && resolved->folder >= 0)
        close(resolved->folder);
    free(resolved->name);
    free(resolved->path);
    *resolved = (struct safe_path){0};
}
