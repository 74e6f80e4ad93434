#include "capture/calls/outer_ids.h"

#include "capture/procfs.h"

#include <errno.h>
#include <signal.h>

int outer_ids_find(struct outer_ids *ids, const struct process *process, uint64_t own_id)
{
    if (process->is_ours)
        return tgkill(process->outer_pid, (pid_t)own_id, 0) != 0 && errno == ESRCH ? 0
                                                                                   : (int)own_id;

    if (ids->pid != process->outer_pid) {
        AUTO_FREE id_list threads = procfs_threads_of(process->outer_pid);
        struct task_status status;

        outer_ids_free(ids);
        ids->pid = process->outer_pid;
        vector_each(thread, &threads) {
            if (procfs_read_status((pid_t)*thread, &status))
                map_put(&ids->by_own_id, (uint64_t)status.own_thread, *thread);
        }
    }
    return (int)map_get(&ids->by_own_id, own_id);
}

void outer_ids_free(struct outer_ids *ids)
{
    map_free(&ids->by_own_id);
    *ids = (struct outer_ids){0};
}
