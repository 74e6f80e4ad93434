#include "capture/procfs.h"

#include "base/map.h"
#include "base/units.h"
#include "core/layout.h"
#include "os/files.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_TEXT (64 * MEBIBYTE)
#define MOST_ANCESTORS 1024

char *procfs_read(struct error *error, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = text_format_list(path_format, arguments);
    va_end(arguments);

    AUTO_FREE byte_buffer text = {0};
    return file_load(path, LARGEST_TEXT, &text, error) ? text_copy_bytes(text.items, text.count)
                                                       : NULL;
}

/* Of a line that starts with the label, which has its newline and colon; or 0. Counts from 0. */
static unsigned long number_in(const char *status, const char *label, unsigned column)
{
    char *next = strstr(status, label);
    if (!next)
        return 0;

    unsigned long number = strtoul(next + strlen(label), &next, 10);
    while (column--)
        number = strtoul(next, &next, 10);
    return number;
}

static uint64_t last_number_in(const char *text, const char *title)
{
    const char *line = strstr(text, title);
    const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;

    return tab ? strtoull(tab, NULL, 10) : 0;
}

bool procfs_read_status(pid_t thread, struct task_status *status)
{
    AUTO_FREE char *text = procfs_read(IGNORED_ERROR, "/proc/%d/status", thread);

    *status = (struct task_status){0};
    if (!text || !*text)
        return false;

    const char *name = text_after(text, "Name:\t");
    if (name)
        snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(name, "\n"), name);
    status->process = (pid_t)number_in(text, "\nTgid:", 0);
    status->own_process = (pid_t)last_number_in(text, "\nNStgid:");
    status->own_thread = (pid_t)last_number_in(text, "\nNSpid:");
    status->parent = (pid_t)number_in(text, "\nPPid:", 0);
    status->tracer = (pid_t)number_in(text, "\nTracerPid:", 0);
    status->user = (uid_t)number_in(text, "\nUid:", 1);
    status->filters =
        SONDE_FILTERS(number_in(text, "\nSeccomp:", 0), number_in(text, "\nSeccomp_filters:", 0));
    return true;
}

pid_t procfs_process_of(pid_t thread)
{
    struct task_status status;
    return procfs_read_status(thread, &status) && status.process ? status.process : thread;
}

static id_list numbers_in(const char *path)
{
    id_list numbers = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return numbers;

    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint32_t number = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (number)
            vector_push(&numbers, number);
    }
    closedir(folder);
    return numbers;
}

id_list procfs_processes(void)
{
    return numbers_in("/proc");
}

id_list procfs_threads_of(pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/task", pid);
    return numbers_in(path);
}

/* PID (NAME) STATE PARENT, where the name may hold anything. Returns 0 if it has ended. */
static uint32_t parent_of(uint32_t pid)
{
    AUTO_FREE char *text = procfs_read(IGNORED_ERROR, "/proc/%u/stat", pid);
    const char *rest = text ? strrchr(text, ')') : NULL;
    bool has_parent = rest && strlen(rest) > strlen(") S ");

    return has_parent ? (uint32_t)strtoul(rest + strlen(") S "), NULL, 10) : 0;
}

/* Not every kernel lists a task's children, but each gives its parent. */
id_list procfs_descendants_of(pid_t pid)
{
    id_list descendants = {0};
    AUTO_FREE id_list processes = procfs_processes();
    AUTO_FREE struct map parents = {0};

    vector_each(process, &processes) {
        uint32_t parent = (pid_t)*process == getpid() ? 0 : parent_of(*process);
        if (parent)
            map_put(&parents, *process, parent);
    }

    /* Ids that were used again meanwhile could make a loop. */
    vector_each(process, &processes) {
        uint64_t ancestor = map_get(&parents, *process);
        for (size_t steps = 0; ancestor && ancestor != (uint64_t)pid && steps < parents.count;
             steps++)
            ancestor = map_get(&parents, ancestor);
        if (ancestor == (uint64_t)pid && *process != (uint32_t)pid)
            vector_push(&descendants, *process);
    }

    return descendants;
}

bool procfs_is_descendant(pid_t thread)
{
    struct task_status status = {.parent = thread};

    for (int i = 0; i < MOST_ANCESTORS && procfs_read_status(status.parent, &status); i++) {
        if (status.parent == getpid())
            return true;
    }
    return false;
}

uint64_t procfs_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

long procfs_kernel_setting(const char *name, long otherwise)
{
    AUTO_FREE char *text = file_first_line("/proc/sys/kernel/%s", name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

uint64_t procfs_namespace_of(pid_t thread, const char *kind)
{
    AUTO_FREE char *path = text_format("/proc/%d/ns/%s", thread, kind);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool procfs_thread_is_alive(pid_t thread)
{
    AUTO_FREE char *line = procfs_read(IGNORED_ERROR, "/proc/%d/stat", thread);
    const char *rest = line ? strrchr(line, ')') : NULL;

    return rest && !text_after(rest, ") Z") && !text_after(rest, ") X");
}

bool procfs_is_alive(pid_t pid)
{
    if (procfs_thread_is_alive(pid))
        return true;

    AUTO_FREE id_list threads = procfs_threads_of(pid);
    return threads.count > 1;
}

struct map procfs_find_ended(const struct map *by_thread)
{
    struct map ended = {0};

    map_each(slot, by_thread) {
        pid_t id = (pid_t)(uint32_t)slot->key;
        if (id > 0 && kill(id, 0) != 0 && errno == ESRCH)
            map_put(&ended, slot->key, true);
    }
    return ended;
}
