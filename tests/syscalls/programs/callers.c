/* Functions that each make system calls of their own kind, for `record calls --syscalls`. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static long rounds;

KEPT static void inner(void)
{
    syscall(SYS_getuid);
}

KEPT static void outer(void)
{
    syscall(SYS_getppid);
    inner();
    syscall(SYS_fchdir, -1);
}

KEPT static void *work(void *unused)
{
    for (long i = 0; i < rounds; i++)
        outer();
    return unused;
}

KEPT static void doze(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 600000000}, NULL);
}

KEPT static void replace_program(void)
{
    execl("/proc/self/exe", "callers", "1", NULL);
}

int main(int count, char **arguments)
{
    pthread_t thread;

    rounds = strtol(arguments[1], NULL, 10);
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    if (count == 2)
        return 0;

    doze();
    if (fork() == 0) {
        inner();
        replace_program();
    }
    wait(NULL);
    return 0;
}
