/* Waits for a line, if told to, and then prints the median nanoseconds of a getppid. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RUNS 101
#define CALLS 500

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

int main(int count, char **arguments)
{
    double runs[RUNS];
    (void)arguments;

    if (count > 1)
        getchar();
    for (int run = 0; run < RUNS; run++) {
        double start = now();
        for (int i = 0; i < CALLS; i++)
            syscall(SYS_getppid);
        runs[run] = (now() - start) / CALLS;
    }

    qsort(runs, RUNS, sizeof(*runs), compare);
    printf("%f\n", runs[RUNS / 2]);
    return 0;
}
