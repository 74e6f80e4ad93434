/* A program with a C library: threads, a longjmp, a sort through a callback, and a fork. */
#include "work.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf escape;

KEPT static void *run_thread(void *rounds)
{
    work((unsigned)(size_t)rounds);
    return NULL;
}

KEPT static void give_up(void)
{
    longjmp(escape, 1);
}

KEPT static void attempt(void)
{
    give_up();
    sink = 0;
}

KEPT static int variable_frame(int size)
{
    volatile char *buffer = __builtin_alloca((size_t)size);

    buffer[0] = 1;
    return buffer[0];
}

int main(int count, char **arguments)
{
    pthread_t threads[3];
    (void)arguments;

    if (!setjmp(escape))
        attempt();
    sink = (unsigned)variable_frame(count * 100);

    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run_thread, (void *)(100000 * (i + 1)));
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    pthread_create(&threads[2], NULL, run_thread, (void *)7);
    pthread_join(threads[2], NULL);

    if (count > 1 && fork() == 0) {
        work(1000000);
        _exit(0);
    }
    wait(NULL);
    puts("done");
    return 3;
}
