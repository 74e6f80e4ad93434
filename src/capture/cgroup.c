#include "capture/cgroup.h"

#include "base/map.h"
#include "capture/procfs.h"
#include "os/files.h"
#include "os/text_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FINDING_REMEDY "`grep ^0:: /proc/PID/cgroup` gives the cgroup of a process"

static bool is_on(const char *path, unsigned long file_system)
{
    struct statfs status;
    return statfs(path, &status) == 0 && (unsigned long)status.f_type == file_system;
}

/* For the caller to free; or null. Beside version 1, it is not /sys/fs/cgroup itself. */
static char *find_mount(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    if (!mounts)
        return NULL;

    for (const struct mntent *mount; !found && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, "cgroup2") == 0 && is_on(mount->mnt_dir, CGROUP2_SUPER_MAGIC))
            found = text_copy(mount->mnt_dir);
    }
    endmntent(mounts);
    return found;
}

static char *find_folder(const char *name, struct error *error)
{
    /* Looked for under the mount, a stray "." would mean the whole machine. */
    if (is_on(name, CGROUP2_SUPER_MAGIC) || *name == '.')
        return text_copy(name);
    if (is_on(name, CGROUP_SUPER_MAGIC)) {
        error_set(error, ERROR_USAGE, "%s is a cgroup of version 1, and version 2 is needed", name);
        error_advise(error, FINDING_REMEDY);
        return NULL;
    }

    AUTO_FREE char *mount = find_mount();
    if (!mount) {
        error_set(error, ERROR_NOT_FOUND, "no cgroup file system of version 2 is mounted");
        error_advise(error, "mount one, or name the processes with -p");
        return NULL;
    }

    const char *path = text_after(name, "0::") ? text_after(name, "0::") : name;
    return text_format("%s/%s", mount, path + strspn(path, "/"));
}

int cgroup_open(const char *name, char **folder, struct error *error)
{
    AUTO_FREE char *path = find_folder(name, error);
    if (!path)
        return -1;

    int cgroup = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0 && errno != ENOENT && errno != ENOTDIR) {
        error_set_system(error, "cannot open cgroup %s", name);
        return -1;
    }
    if (cgroup >= 0 && is_on(path, CGROUP2_SUPER_MAGIC)) {
        char *real = realpath(path, NULL);
        *folder = real ? real : text_copy(path);
        return cgroup;
    }

    if (cgroup >= 0)
        close(cgroup);
    error_set(error, ERROR_NOT_FOUND, "there is no cgroup %s", name);
    error_advise(error, FINDING_REMEDY);
    return -1;
}

/* A threaded cgroup lists only threads. Those of another PID namespace are listed as 0. */
static void add_members(int cgroup, struct map *seen, id_list *processes)
{
    char *text = procfs_read(IGNORED_ERROR, "/proc/self/fd/%d/cgroup.procs", cgroup);
    bool is_threaded = !text;

    if (is_threaded)
        text = procfs_read(IGNORED_ERROR, "/proc/self/fd/%d/cgroup.threads", cgroup);
    for (char *cursor = text, *line; text && (line = text_next_line(&cursor));) {
        pid_t member = (pid_t)strtol(line, NULL, 10);
        uint32_t process = (uint32_t)(is_threaded ? procfs_process_of(member) : member);

        if (process && !map_get(seen, process)) {
            map_put(seen, process, true);
            vector_push(processes, process);
        }
    }
    free(text);
}

static void add_tree(int parent, const char *name, struct map *seen, id_list *processes)
{
    int cgroup = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = cgroup < 0 ? NULL : fdopendir(cgroup);
    if (!folder) {
        if (cgroup >= 0)
            close(cgroup);
        return;
    }

    add_members(cgroup, seen, processes);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            add_tree(cgroup, entry->d_name, seen, processes);
    }
    closedir(folder);
}

id_list cgroup_processes(int cgroup)
{
    AUTO_FREE struct map seen = {0};
    id_list processes = {0};

    add_tree(cgroup, ".", &seen, &processes);
    return processes;
}

bool cgroup_is_removed(int cgroup)
{
    return faccessat(cgroup, "cgroup.procs", F_OK, 0) != 0 && errno == ENOENT;
}
