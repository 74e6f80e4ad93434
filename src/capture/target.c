#include "capture/target.h"

#include "capture/cgroup.h"
#include "capture/procfs.h"
#include "model/recording.h"

#include <sys/stat.h>
#include <unistd.h>

#define SETTING(member) offsetof(struct capture_target, member)

const struct option_spec capture_target_options[] = {
    {"pid", 'p', OPTION_LIST, SETTING(pid_lists), "PID,...",
     "running processes and their descendants, instead of a command"},
    {"cgroup", 0, OPTION_TEXT, SETTING(cgroup), "PATH",
     "whatever runs in this cgroup, or in one below it"},
    {"all", 'a', OPTION_FLAG, SETTING(is_machine), NULL,
     "the whole machine; with this or --cgroup, a command only sets the duration"},
    {0},
};

const struct option_spec capture_target_pid_options[] = {
    {"pid", 'p', OPTION_LIST, SETTING(pid_lists), "PID",
     "a running process and its descendants, instead of a command"},
    {0},
};

static bool parse_pids(const char *list, id_list *pids, struct error *error)
{
    for (const char *word = list;; word++) {
        size_t length = strcspn(word, ", \n");
        unsigned long long pid = strtoull(word, NULL, 10);

        if (strspn(word, "0123456789") != length || !pid || pid > INT32_MAX) {
            error_set(error, ERROR_USAGE, "'%.*s' is no process id", (int)length, word);
            return error_advise(error, "give numbers, as in -p 1234,1240 or -p \"$(pidof app)\"");
        }
        if (!id_list_has(pids, (uint32_t)pid))
            vector_push(pids, (uint32_t)pid);

        word += length;
        if (!*word)
            return true;
    }
}

bool capture_target_parse(struct capture_target *target, bool has_command, struct error *error)
{
    vector_each(list, &target->pid_lists) {
        if (!parse_pids(*list, &target->pids, error))
            return false;
    }

    if (!!target->pids.count + !!target->cgroup + target->is_machine > 1) {
        error_set(error, ERROR_USAGE, "-p, --cgroup and --all do not go together");
        return error_advise(error, "give one of them");
    }
    if (target->cgroup && !*target->cgroup)
        return error_set(error, ERROR_USAGE, "--cgroup needs a path");
    if (target->pids.count && has_command) {
        error_set(error, ERROR_USAGE, "-p and a command do not go together");
        return error_advise(error, "give either -p PID or a command");
    }
    return true;
}

/* Keeps the roots, so that no source follows a process twice. */
static void drop_overlaps(id_list *pids)
{
    AUTO_FREE id_list covered = {0};
    size_t kept = 0;

    vector_each(pid, pids) {
        AUTO_FREE id_list descendants = procfs_descendants_of(procfs_process_of((pid_t)*pid));
        vector_each(descendant, &descendants)
            vector_push(&covered, *descendant);
    }

    vector_each(pid, pids) {
        uint32_t process = (uint32_t)procfs_process_of((pid_t)*pid);
        if (!id_list_has(&covered, process))
            pids->items[kept++] = *pid;
        vector_push(&covered, process);
    }
    pids->count = kept;
}

bool capture_target_open(struct capture_target *target, struct error *error)
{
    struct stat status;

    if (target->pids.count > 1)
        drop_overlaps(&target->pids);
    if (!target->cgroup)
        return true;

    target->cgroup_descriptor = cgroup_open(target->cgroup, &target->cgroup_folder, error);
    if (target->cgroup_descriptor < 0)
        return false;
    if (fstat(target->cgroup_descriptor, &status) != 0)
        return error_set_system(error, "cannot examine %s", target->cgroup_folder);
    target->cgroup_id = status.st_ino;
    return true;
}

id_list capture_target_processes(const struct capture_target *target)
{
    id_list processes = {0};

    if (target->is_machine)
        return procfs_processes();
    if (target->cgroup)
        return cgroup_processes(target->cgroup_descriptor);

    vector_each(pid, &target->pids) {
        pid_t root = procfs_process_of((pid_t)*pid);
        AUTO_FREE id_list descendants = procfs_descendants_of(root);

        vector_push(&processes, (uint32_t)root);
        vector_each(descendant, &descendants)
            vector_push(&processes, *descendant);
    }
    return processes;
}

bool capture_target_is_removed(const struct capture_target *target)
{
    return target->cgroup && cgroup_is_removed(target->cgroup_descriptor);
}

void capture_target_describe(const struct capture_target *target, struct catalog *catalog)
{
    AUTO_FREE char *pids = NULL;

    vector_each(pid, &target->pids) {
        AUTO_FREE char *number = text_format("%d", procfs_process_of((pid_t)*pid));
        text_append(&pids, ",", number);
    }

    if (target->is_machine)
        metadata_set(metadata_of(catalog), METADATA_SCOPE, "the whole machine");
    else if (target->cgroup)
        metadata_set(metadata_of(catalog), METADATA_CGROUP, "{path}", target->cgroup_folder);
    else if (target->pids.count > 1)
        metadata_set(metadata_of(catalog), METADATA_PROCESSES, "{pids}", pids);
    else if (pids)
        metadata_set(metadata_of(catalog), METADATA_PROCESS, "{pid:plain}",
                     procfs_process_of((pid_t)target->pids.items[0]));
}

void capture_target_free(struct capture_target *target)
{
    if (target->cgroup_folder)
        close(target->cgroup_descriptor);
    free(target->cgroup_folder);
    vector_free(&target->pids);
}
