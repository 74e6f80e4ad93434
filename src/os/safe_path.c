#include "os/safe_path.h"

#include "base/memory.h"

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

struct walker {
    struct route *route; /* its path is the folder's, with a slash, until the end */
    char *rest;
    unsigned links;
    bool has_arrived;
};

bool route_is_invoker(uid_t user)
{
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    return invoker && user == strtoul(invoker, NULL, 10);
}

bool route_is_foreign(uid_t owner)
{
    return owner != 0 && owner != geteuid() && !route_is_invoker(owner);
}

/* The kernel's links lead to an object, which their text may not name. */
static bool is_kernels(int link)
{
    struct statfs system;
    return fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Takes over the folder, which may have failed to open, and its path. */
static bool move_to(struct route *route, int folder, char *path)
{
    text_replace(&route->path, path);
    if (folder < 0)
        return false;
    if (route->folder >= 0)
        close(route->folder);
    route->folder = folder;
    return true;
}

static bool put_target_first(struct walker *walker, int link)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target));
    if (length <= 0)
        return false;
    if (++walker->links > MOST_LINKS) {
        errno = ELOOP;
        return false;
    }

    text_replace(&walker->rest, text_format("%.*s%s", (int)length, target, walker->rest));
    return *target != '/' || move_to(walker->route, open("/", FOLDER_FLAGS), text_copy("/"));
}

/* `entry` is what the route's name refers to. Leaves the reason for a failure in errno. */
static bool pass(struct walker *walker, int entry, bool is_link)
{
    struct route *route = walker->route;

    if (is_link && !is_kernels(entry))
        return put_target_first(walker, entry);

    route->nofollow = is_link ? 0 : O_NOFOLLOW;
    walker->has_arrived = !*walker->rest;
    if (walker->has_arrived)
        return true;

    char *path = text_format("%s%s/", route->path, route->name);
    return move_to(route, openat(route->folder, route->name, FOLDER_FLAGS | route->nofollow), path);
}

static bool step(struct walker *walker, const char *whole, struct error *error)
{
    struct route *route = walker->route;
    const char *start = walker->rest + strspn(walker->rest, "/");
    size_t length = strcspn(start, "/");

    text_replace(&route->name, length ? text_copy_bytes(start, length) : text_copy("."));
    text_replace(&walker->rest, text_copy(start + length));

    struct stat status = {0};
    int entry = openat(route->folder, route->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    bool ok = entry >= 0 ? fstat(entry, &status) == 0 : errno == ENOENT;

    /* Anyone may go through a colleague's link to a folder, except root. */
    if (S_ISLNK(status.st_mode) && route_is_foreign(status.st_uid) &&
        (!*walker->rest || !geteuid())) {
        error_set(error, "%s%s is a symbolic link that belongs to another user", route->path,
                  route->name);
        ok = error_advise(error, "remove it, or name the file that it leads to");
    } else if (!ok || !pass(walker, entry, S_ISLNK(status.st_mode))) {
        ok = error_set_system(error, "cannot write %s", whole);
    }
    if (entry >= 0)
        close(entry);
    return ok;
}

bool route_follow(struct route *route, const char *path, struct error *error)
{
    struct walker walker = {route, text_copy(path)};
    bool is_absolute = *path == '/';

    *route = (struct route){.path = text_copy(is_absolute ? "/" : "")};
    route->folder = open(is_absolute ? "/" : ".", FOLDER_FLAGS);
    bool ok = route->folder >= 0 || error_set_system(error, "cannot write %s", path);
    while (ok && !walker.has_arrived)
        ok = step(&walker, path, error);

    if (ok)
        text_replace(&route->path, text_format("%s%s", route->path, route->name));
    else
        route_free(route);
    free(walker.rest);
    return ok;
}

void route_free(struct route *route)
{
    if (route->path && route->folder >= 0)
        close(route->folder);
    free(route->name);
    free(route->path);
    *route = (struct route){0};
}
