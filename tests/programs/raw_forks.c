/* raw_forks syscall|_Fork|vfork|clone: runs no fork handlers. Both call leaf 20,000 times. */
#include "traced.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

LEAF(leaf)

UNTRACED int work(void *unused)
{
    (void)unused;
    REPEAT(20000)
        leaf();
    return 0;
}

int main(int count, char **arguments)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    const char *how = arguments[count - 1];
    int status;

    /* NOLINTBEGIN(clang-analyzer-*): a child of vfork() that does work is the point */
    if (strcmp(how, "clone") == 0)
        clone(work, stack + sizeof(stack), SIGCHLD, NULL);
    else if ((strcmp(how, "_Fork") == 0   ? _Fork()
              : strcmp(how, "vfork") == 0 ? vfork()
                                          : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0)
        _exit(work(NULL));
    /* NOLINTEND(clang-analyzer-*) */

    work(NULL);
    return wait(&status) < 0 || status;
}
