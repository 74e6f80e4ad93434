/* Uses known amounts of processor time, in any number of threads, however long that takes. */
#include "traced.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

#define MOST_THREADS 8

static long yields;

UNTRACED long used_microseconds(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

TRACED void spin_20_ms(void)
{
    for (long end = used_microseconds() + 20000; used_microseconds() < end;)
        REPEAT(10000)
            WORK();
}

TRACED void sleep_200_ms(void)
{
    usleep(200000);
    WORK();
}

TRACED void give_way(void)
{
    sched_yield();
    WORK();
}

TRACED void *worker(void *unused)
{
    REPEAT(yields)
        give_way();
    REPEAT(10)
        spin_20_ms();
    return unused;
}

/* Takes the number of threads, and how often each yields first. */
int main(int count, char **arguments)
{
    pthread_t threads[MOST_THREADS];
    long thread_count = number(arguments[1]);

    yields = count > 2 ? number(arguments[2]) : 0;
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    if (!thread_count)
        worker(NULL);
    sleep_200_ms();
    return 0;
}
