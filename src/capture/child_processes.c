#include "capture/child_processes.h"

#include <sys/prctl.h>
#include <sys/wait.h>

bool family_start(struct family *family, const struct child_plan *plan, bool adopts_orphans,
                  struct error *error)
{
    family->adopts_orphans = adopts_orphans && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    return child_start(&family->child, plan, error);
}

int family_release(struct family *family, struct error *error)
{
    int failure = child_release(&family->child, error);

    family->is_running = !failure;
    family->has_members = !failure;
    return failure;
}

void family_reap(struct family *family)
{
    while (family->has_members) {
        int status;
        pid_t pid = waitpid(family->adopts_orphans ? -1 : family->child.pid, &status, WNOHANG);
        if (pid == 0)
            return;

        if (pid < 0)
            family->has_members = false;
        if (pid < 0 || pid == family->child.pid) {
            family->status = pid < 0 ? family->status : status;
            family->is_running = false;
        }
    }
}

void family_signal(const struct family *family, int signal)
{
    if (family->is_running)
        kill(family->child.pid, signal);
}
