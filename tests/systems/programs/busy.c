/*
 * busy ROUNDS: three threads and a child each do that many rounds, under a timer whose handler has
 * probes too. Prints how often the handler ran.
 */
#include "traced.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#define THREADS 3

static long rounds;
static long handled;

LEAF(leaf)
LEAF(in_handler)

TRACED void handler(int number)
{
    (void)number;
    in_handler();
    __atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED);
}

TRACED void ask(void)
{
    syscall(SYS_getppid);
    syscall(SYS_chdir, "/no/such/folder");
    WORK();
}

/* The arguments are there to be kept by the probes. */
TRACED double one_round(double scale, long count)
{
    REPEAT(count)
        leaf();
    ask();
    return scale * (double)count;
}

TRACED void *worker(void *argument)
{
    REPEAT(rounds) {
        if (one_round(0.5, 1000) != 500.0)
            abort();
    }
    return argument;
}

int main(int count, char **words)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    pthread_t threads[THREADS];
    int status = 1;

    rounds = count > 1 ? number(words[1]) : 1;
    if (fork() == 0) {
        worker(NULL);
        exit(0);
    }

    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    signal(SIGALRM, SIG_IGN);

    wait(&status);
    printf("%ld\n", handled);
    return status != 0;
}
