/* work MODE MILLISECONDS: spends that much processor time in known places. */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function whole, and its frame on the stack while it calls another. */
#define KEPT __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static long budget;

static KEPT long milliseconds_used(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEPT void spin(long milliseconds)
{
    for (long end = milliseconds_used() + milliseconds; milliseconds_used() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

KEPT void three_quarters(void)
{
    spin(budget * 3 / 4);
    NO_TAIL_CALL();
}

KEPT void one_quarter(void)
{
    spin(budget / 4);
    NO_TAIL_CALL();
}

KEPT void *in_thread(void *unused)
{
    spin(budget);
    NO_TAIL_CALL();
    return unused;
}

KEPT void in_child(void)
{
    spin(budget);
    NO_TAIL_CALL();
}

KEPT void in_handler(int number)
{
    (void)number;
    spin(budget); /* NOLINT(bugprone-signal-handler): it only reads a clock */
    NO_TAIL_CALL();
}

KEPT void descend(int depth)
{
    volatile char frame[1024];

    frame[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        spin(budget);
    frame[1] = frame[0];
}

/* Waking a sleeper takes locks with interrupts off. */
KEPT void play_ping_pong(void)
{
    int there[2];
    int back[2];
    char ball = 0;
    if (pipe(there) != 0 || pipe(back) != 0)
        exit(1);

    if (fork() == 0) {
        close(there[1]);
        while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1)
            continue;
        _exit(0);
    }
    while (milliseconds_used() < budget) {
        for (int i = 0; i < 100; i++) {
            if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1)
                exit(1);
        }
    }
    close(there[1]);
    wait(NULL);
}

static inline __attribute__((always_inline)) void touch_pages(long count, int pause)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = page * (size_t)count;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += page) {
        memory[i] = 1;
        for (volatile int k = 0; k < pause; k++)
            continue;
    }
}

/* At a set frequency, the few faults get about as many samples as the many. */
KEPT void fault_seldom(void)
{
    touch_pages(budget, 100000);
}

KEPT void fault_often(void)
{
    touch_pages(19 * budget, 0);
}

/* A child and a grandchild are there before the first line is read. */
static void work_in_descendants(void)
{
    if (fork() == 0) {
        bool is_grandchild = fork() == 0;
        if (is_grandchild) {
            puts("ready");
            fflush(stdout);
        }
        getchar();
        if (is_grandchild)
            three_quarters();
        else
            one_quarter();
    }
    wait(NULL);
}

static void raise_family(char *program, char *milliseconds)
{
    pthread_t thread;

    if (fork() == 0) {
        in_child();
        execl(program, program, "split", milliseconds, NULL);
        _exit(1);
    }
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    wait(NULL);
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;

    budget = atol(words[2]);
    if (strcmp(words[1], "wait") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        puts("ready");
        fflush(stdout);
        getchar();
        in_child();
    } else if (strcmp(words[1], "family") == 0) {
        raise_family(words[0], words[2]);
    } else if (strcmp(words[1], "descendants") == 0) {
        work_in_descendants();
    } else if (strcmp(words[1], "faults") == 0) {
        fault_seldom();
        fault_often();
    } else if (strcmp(words[1], "signal") == 0) {
        signal(SIGUSR1, in_handler);
        raise(SIGUSR1);
    } else if (strcmp(words[1], "deep") == 0) {
        descend(20);
    } else if (strcmp(words[1], "pipes") == 0) {
        play_ping_pong();
    } else {
        three_quarters();
        one_quarter();
    }
    return 0;
}
