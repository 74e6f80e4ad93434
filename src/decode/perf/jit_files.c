#include "decode/perf/jit_files.h"

#include "os/files.h"
#include "os/safe_path.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_STATUS (256 * KIBIBYTE)
#define FIELDS_BEFORE_START 20 /* in /proc/PID/stat, after the name */

/* Some file systems keep dates in whole seconds. */
#define DATE_SLACK (2 * SECOND)

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return time_of_timespec(now);
}

/* 0 if it is gone. */
static uint64_t start_date_of(uint32_t pid)
{
    AUTO_FREE char *line = file_first_line("/proc/%u/stat", pid);
    const char *field = line ? strrchr(line, ')') : NULL;

    for (int i = 0; field && i < FIELDS_BEFORE_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;

    uint64_t since_boot = strtoull(field, NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME) + since_boot;
}

/* Of a line's numbers, the last is the innermost process id, or the user that makes files. */
static uint32_t last_number(const char *status, const char *label, uint32_t otherwise)
{
    const char *line = strstr(status, label);
    const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;

    return tab ? (uint32_t)strtoul(tab, NULL, 10) : otherwise;
}

struct jit_writer jit_writer_find(uint32_t pid, uint64_t earliest, uint64_t latest)
{
    struct jit_writer writer = {pid, pid, earliest};
    AUTO_FREE char *path = text_format("/proc/%u/status", pid);
    AUTO_FREE byte_buffer status = {0};
    uint64_t started = start_date_of(pid);
    if (!started || started > latest || !file_load(path, LARGEST_STATUS, &status, IGNORED_ERROR))
        return writer;

    vector_push(&status, 0);
    writer.was_seen = true;
    writer.started = started;
    writer.own_pid = last_number((const char *)status.items, "\nNSpid:", pid);
    writer.user = last_number((const char *)status.items, "\nUid:", 0);

    struct stat ours;
    struct stat theirs;
    text_replace(&path, text_format("/proc/%u/root/tmp", pid));
    writer.has_own_files = stat(path, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
                           (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
    return writer;
}

/* Only finds it, so no device or FIFO is opened. Links among the folders stay within the root. */
static int find_under(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    /* Linux has that call from 5.6 on, and older containers forbid it. */
    if (found < 0 && (errno == ENOSYS || errno == EPERM))
        found = openat(root, path + strspn(path, "/"), (int)how.flags);
    return found;
}

static int open_root(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int find_as_writer(const struct jit_writer *writer, const char *path)
{
    AUTO_FREE char *view = text_format("/proc/%u/root", writer->pid);
    AUTO_CLOSE int root = writer->was_seen ? open_root(view) : -1;

    if (root < 0 && !writer->has_own_files)
        root = open_root("/");
    return root < 0 ? -1 : find_under(root, path);
}

/* Null if nothing is. What the user has put under a sysroot may be a copy, of any date. */
static const char *find_fault(const struct jit_writer *writer, const struct stat *status,
                              bool is_given)
{
    if (S_ISLNK(status->st_mode))
        return "is a symbolic link";
    if (!S_ISREG(status->st_mode))
        return "is not a regular file";
    if (is_given)
        return NULL;

    if (safe_path_is_foreign(status->st_uid) &&
        !(writer->was_seen && status->st_uid == writer->user))
        return "belongs to another user";
    if (status->st_nlink > 1)
        return "has another hard link";
    if (time_of_timespec(status->st_mtim) + DATE_SLACK < writer->started)
        return "is older than the process";
    return NULL;
}

int jit_file_open(const struct jit_writer *writer, const char *sysroot, const char *path,
                  struct error *error)
{
    AUTO_CLOSE int root = sysroot ? open_root(sysroot) : -1;
    AUTO_CLOSE int found = root < 0 ? -1 : find_under(root, path);
    bool is_given = found >= 0;
    struct stat status;

    found = is_given ? found : find_as_writer(writer, path);
    if (found < 0 || fstat(found, &status) != 0) {
        error_set(error, ERROR_NOT_FOUND, "is missing");
        return -1;
    }

    const char *fault = find_fault(writer, &status, is_given);
    AUTO_FREE char *link = text_format("/proc/self/fd/%d", found);
    int descriptor = fault ? -1 : open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        error_set(error, ERROR_PERMISSION, "%s", fault ? fault : "cannot be read");
    return descriptor;
}
