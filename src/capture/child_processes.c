#include "capture/child_processes.h"

#include <sys/prctl.h>
#include <sys/wait.h>

bool child_processes_start(struct child_processes *children, const struct child_plan *plan,
                           bool adopts_orphans, struct error *error)
{
    children->adopts_orphans = adopts_orphans && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    return child_start(&children->child, plan, error);
}

int child_processes_release(struct child_processes *children, struct error *error)
{
    int failure = child_release(&children->child, error);

    children->is_running = !failure;
    children->has_members = !failure;
    return failure;
}

void child_processes_reap(struct child_processes *children)
{
    while (children->has_members) {
        int status;
        pid_t pid = waitpid(children->adopts_orphans ? -1 : children->child.pid, &status, WNOHANG);
        if (pid == 0)
            return;

        if (pid < 0)
            children->has_members = false;
        if (pid < 0 || pid == children->child.pid) {
            children->status = pid < 0 ? children->status : status;
            children->is_running = false;
        }
    }
}

void child_processes_signal(const struct child_processes *children, int signal)
{
    if (children->is_running)
        kill(children->child.pid, signal);
}
