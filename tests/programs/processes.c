/* Starts a child in the way that its argument names. */
#include "traced.h"

#include <sys/wait.h>

LEAF(in_parent)
LEAF(in_child)
LEAF(after_exec)

TRACED void by_fork(void)
{
    if (fork() == 0) {
        REPEAT(20000)
            in_child();
        exit(0);
    }
    REPEAT(20000)
        in_parent();
    wait(NULL);
    WORK();
}

TRACED void by_vfork(const char *self)
{
    // NOLINTBEGIN(clang-analyzer-*): what a child of vfork does is the point
    if (vfork() == 0) {
        in_child();
        execl(self, self, "execed", NULL);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-*)
    wait(NULL);
    WORK();
}

TRACED void by_exec(const char *self)
{
    in_parent();
    execl(self, self, "execed", NULL);
    WORK();
}

TRACED void as_daemon(void)
{
    if (fork() || setsid() < 0 || fork())
        _exit(0);
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        close(descriptor);

    usleep(100000);
    REPEAT(20000)
        in_child();
    WORK();
}

int main(int count, char **arguments)
{
    const char *way = arguments[count - 1];

    if (strcmp(way, "execed") == 0) {
        after_exec();
        return 0;
    }

    if (strcmp(way, "fork") == 0)
        by_fork();
    else if (strcmp(way, "vfork") == 0)
        by_vfork(arguments[0]);
    else if (strcmp(way, "exec") == 0)
        by_exec(arguments[0]);
    else
        as_daemon();
    in_parent();
    return 0;
}
