/*
 * busy ROUNDS: three threads and a child each do that many rounds. A signal interrupts each of the
 * threads' rounds, and its handler has probes too. Prints how often the handler ran.
 */
#include "traced.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#define THREADS 3

/* The kernel's struct sigevent. The C libraries do not agree on its names. */
struct thread_event {
    void *value;
    int signal;
    int notify;
    int thread;
    int padding[11];
};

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

/* A timer that repeated could outrun an emulator, and fill a probe's backlog. */
TRACED void *worker(void *is_interrupted)
{
    struct thread_event event = {NULL, SIGALRM, SIGEV_THREAD_ID, (int)syscall(SYS_gettid), {0}};
    int timer = 0;

    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0)
        abort();
    REPEAT(rounds) {
        struct itimerspec once = {{0, 0}, {0, 50000 + repeated % 32 * 10000}};
        if (is_interrupted)
            syscall(SYS_timer_settime, timer, 0, &once, NULL);
        if (one_round(0.5, 1000) != 500.0)
            abort();
    }
    syscall(SYS_timer_delete, timer);
    return NULL;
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
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, worker, &action);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    wait(&status);
    printf("%ld\n", handled);
    return status != 0;
}
