/*
 * Spends processor time in known places. The arguments are a list of things to do, each for 0.1 s
 * of that time, so that the samples of each are as many on any machine.
 */
#include "traced.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>

#define THREADS 40
#define TENTH 100000000

/* The clock is a system call, so it is read only now and then. */
#define FOR_A_TIME(nanoseconds) \
    for (long long end = used_time() + (nanoseconds); used_time() < end;)

#define SPIN(rounds) \
    REPEAT(rounds)   \
    WORK()

UNTRACED long long used_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#define BUSY(name)         \
    TRACED void name(void) \
    {                      \
        FOR_A_TIME(TENTH)  \
        SPIN(100000);      \
    }

BUSY(first)
BUSY(second)
BUSY(third)
LEAF(empty)

TRACED void brief(void)
{
    SPIN(500);
}

TRACED void frequent(void)
{
    brief();
    WORK();
}

TRACED void counted(long long time)
{
    FOR_A_TIME(time)
    {
        REPEAT(1000)
            frequent();
    }
}

TRACED void round_of_work(void)
{
    REPEAT(2)
        frequent();
    SPIN(200000);
}

TRACED void mixed(void)
{
    FOR_A_TIME(TENTH)
    round_of_work();
}

TRACED void kernel(void)
{
    static char bytes[1 << 20];

    FOR_A_TIME(TENTH)
    {
        if (getrandom(bytes, sizeof(bytes), 0) < 0)
            abort();
    }
}

TRACED void probes(void)
{
    FOR_A_TIME(TENTH)
    {
        REPEAT(10000)
            empty();
    }
}

TRACED int compare(const void *left, const void *right)
{
    SPIN(500);
    return *(const int *)left - *(const int *)right;
}

TRACED void sort(void)
{
    static int numbers[256];

    FOR_A_TIME(TENTH)
    qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare);
}

TRACED void fill(void)
{
    static char bytes[1 << 20];
    void *(*volatile set)(void *, int, size_t) = memset;

    FOR_A_TIME(TENTH)
    set(bytes, 1, sizeof(bytes));
}

/* Its frames are larger than any copy of the stack. */
TRACED void deep(int depth)
{
    char room[1 << 16];

    __asm__ volatile("" ::"r"(room) : "memory");
    if (depth)
        deep(depth - 1);
    else
        first();
    WORK();
}

__attribute__((cold)) LEAF(seldom)

/* gcc moves the loop to parted.cold. */
TRACED void parted(int is_cold)
{
    if (is_cold) {
        seldom();
        FOR_A_TIME(TENTH)
        SPIN(100000);
    }
    WORK();
}

TRACED void *worker(void *unused)
{
    counted(TENTH / 10);
    WORK();
    return unused;
}

TRACED void threads(void)
{
    pthread_t workers[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, worker, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

TRACED void *brief_worker(void *unused)
{
    FOR_A_TIME(TENTH / 500)
    SPIN(1000);
    return unused;
}

TRACED void brief_threads(void)
{
    pthread_t thread;

    REPEAT(1000) {
        pthread_create(&thread, NULL, brief_worker, NULL);
        pthread_join(thread, NULL);
    }
}

TRACED void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*plugin)(void) = (void (*)(void))dlsym(library, "plugin");

    FOR_A_TIME(TENTH)
    {
        REPEAT(1000)
            plugin();
    }
    dlclose(library);
}

#define IS(text) (strcmp(*word, text) == 0)

int main(int count, char **word)
{
    (void)count;
    while (*++word) {
        if (IS("first"))
            first();
        else if (IS("second"))
            second();
        else if (IS("third"))
            third();
        else if (IS("counted"))
            counted(TENTH);
        else if (IS("mixed"))
            mixed();
        else if (IS("kernel"))
            kernel();
        else if (IS("probes"))
            probes();
        else if (IS("sort"))
            sort();
        else if (IS("fill"))
            fill();
        else if (IS("deep"))
            deep(2);
        else if (IS("parted"))
            parted(1);
        else if (IS("threads"))
            threads();
        else if (IS("brief_threads"))
            brief_threads();
        else if (IS("load"))
            load(*++word);
        else if (IS("pause"))
            sonde_pause();
        else if (IS("resume"))
            sonde_resume();
        else if (IS("snapshot"))
            sonde_snapshot();
        else if (IS("checkpoint"))
            checkpoint();
        else if (IS("exec"))
            execvp(word[1], word + 1);
        else if (IS("fork") && fork())
            return wait(NULL) < 0;
    }
    return 0;
}
