/* Waits whose lengths the program measures itself. It prints them in nanoseconds. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static long rounds;
static int pipes[2][2];

static long long read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static FRAME long long wait_for_lock(void)
{
    long long start = read_clock(CLOCK_MONOTONIC);

    pthread_mutex_lock(&lock);
    long long waited = read_clock(CLOCK_MONOTONIC) - start;
    pthread_mutex_unlock(&lock);
    return waited;
}

static FRAME void *hold_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "holder");
    for (long i = 0; i < rounds; i++) {
        pthread_mutex_lock(&lock);
        pthread_barrier_wait(&barrier);
        usleep(10000);
        pthread_mutex_unlock(&lock);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void contend(void)
{
    long long waited = 0;
    pthread_t holder;

    pthread_setname_np(pthread_self(), "waiter");
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&holder, NULL, hold_lock, NULL);
    for (long i = 0; i < rounds; i++) {
        pthread_barrier_wait(&barrier);
        waited += wait_for_lock();
        pthread_barrier_wait(&barrier);
    }
    pthread_join(holder, NULL);
    printf("%lld\n", waited);
}

/* Prints its id and its lifetime, and then the kernel's account: running, and ready. */
static void *work_and_sleep(void *unused)
{
    long long start = read_clock(CLOCK_MONOTONIC);
    char account[128] = "";

    for (long i = 0; i < rounds; i++) {
        long long until = read_clock(CLOCK_THREAD_CPUTIME_ID) + 3000000;
        while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until)
            continue;
        usleep(2000);
    }

    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fgets(account, sizeof(account), file))
        printf("%d %lld %s", gettid(), read_clock(CLOCK_MONOTONIC) - start, account);
    if (file)
        fclose(file);
    return unused;
}

static void crowd(void)
{
    long count = 2 * sysconf(_SC_NPROCESSORS_ONLN);
    pthread_t *threads = calloc((size_t)count, sizeof(pthread_t));

    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work_and_sleep, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

/* Under a few frames, as in a real program. */
static FRAME void pass_token(int side, long count, int depth)
{
    char token = 0;

    if (depth)
        pass_token(side, count, depth - 1);
    for (long i = 0; !depth && i < count; i++) {
        if (write(pipes[side][1], &token, 1) != 1 || (!side && read(pipes[1][0], &token, 1) != 1) ||
            (side && read(pipes[0][0], &token, 1) != 1))
            exit(1);
    }
    KEEP_FRAME();
}

static void *answer(void *unused)
{
    char token;

    if (read(pipes[0][0], &token, 1) == 1)
        pass_token(1, 2 * rounds, 8);
    return unused;
}

/* Two threads on one processor, so that each pass is one switch. The first half is not timed. */
static void switch_often(void)
{
    cpu_set_t one;
    pthread_t other;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof(one), &one) || pipe(pipes[0]) || pipe(pipes[1]))
        exit(1);

    pthread_create(&other, NULL, answer, NULL);
    pass_token(0, rounds, 8);
    long long start = read_clock(CLOCK_MONOTONIC);
    pass_token(0, rounds, 8);
    printf("%.1f\n", (double)(read_clock(CLOCK_MONOTONIC) - start) / (double)rounds / 2);
}

/* With a third argument, it first waits for a line, so that a tracer can attach. */
int main(int count, char **arguments)
{
    if (count < 3 || (count > 3 && getchar() == EOF))
        return 2;

    rounds = strtol(arguments[2], NULL, 10);
    if (strcmp(arguments[1], "lock") == 0)
        contend();
    else if (strcmp(arguments[1], "crowd") == 0)
        crowd();
    else
        switch_often();
    return 0;
}
