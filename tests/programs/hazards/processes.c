/* Every way to make a process, and what a program may do to its own environment. */
#include "hazard.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>

static volatile int is_over;

LEAF(filler)

TRACED void *work(void *argument)
{
    leaves(20000);
    return argument;
}

TRACED void crowd(void)
{
    int gate[2];
    char unused;

    insist(pipe(gate) == 0, "pipe");
    REPEAT(400) {
        if (fork() == 0) {
            close(gate[1]);
            leaves(10);
            _exit((int)read(gate[0], &unused, 1));
        }
    }
    close(gate[1]);
    reap_children();
}

/* The C library runs no fork handlers for this. */
TRACED void raw_fork(void)
{
    pid_t child = (pid_t)syscall(SYS_fork);

    leaves(20000);
    if (child == 0)
        _exit(0);
    reap_children();
}

TRACED void thread_after_fork(void)
{
    if (fork() == 0) {
        run_threads(1, work);
        leaves(20000);
        _exit(0);
    }
    leaves(20000);
    reap_children();
}

TRACED void *fill(void *argument)
{
    while (!is_over)
        filler();
    return argument;
}

TRACED void fork_among_threads(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, fill, NULL);
    REPEAT(20) {
        if (fork() == 0) {
            leaves(1000);
            _exit(0);
        }
    }
    is_over = 1;
    pthread_join(thread, NULL);
    reap_children();
}

TRACED void no_environment(void)
{
    clearenv();
    run_threads(1, work);
}

TRACED void no_pending_dlerror(void)
{
    leaf();
    insist(!dlerror(), "dlerror");
}

PLAY(SCENE(crowd), SCENE(raw_fork), SCENE(thread_after_fork), SCENE(fork_among_threads),
     SCENE(no_environment), SCENE(no_pending_dlerror))
