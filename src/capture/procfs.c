#include "capture/procfs.h"

#include "base/memory.h"
#include "core/layout.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_ANCESTORS 1024

static void take_line(char *line, struct task_status *status)
{
    const char *value;
    char *rest;

    line[strcspn(line, "\n")] = '\0';
    if ((value = text_after(line, "Name:\t"))) {
        snprintf(status->name, sizeof(status->name), "%s", value);
    } else if ((value = text_after(line, "PPid:"))) {
        status->parent = (pid_t)strtol(value, NULL, 10);
    } else if ((value = text_after(line, "Uid:"))) {
        status->user = (uid_t)strtoul(value, &rest, 10);
        status->user = (uid_t)strtoul(rest, NULL, 10);
    } else if ((value = text_after(line, "Seccomp:"))) {
        status->filters |= SONDE_FILTERS(strtoul(value, NULL, 10), 0);
    } else if ((value = text_after(line, "Seccomp_filters:"))) {
        status->filters |= SONDE_FILTERS(0, strtoul(value, NULL, 10));
    }
}

bool procfs_read_status(pid_t thread, struct task_status *status)
{
    char *path = text_format("/proc/%d/status", thread);
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t size = 0;
    size_t lines = 0;

    *status = (struct task_status){0};
    for (; file && getline(&line, &size, file) > 0; lines++)
        take_line(line, status);
    if (file)
        fclose(file);
    free(line);
    free(path);
    return lines;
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
