/* stacks ROUNDS: a fixed amount of work under varied stacks, some of it in the kernel. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define DEPTH 8

static volatile unsigned sink;

static void step(unsigned choices, int depth);

#define STAGE(name, work)                                                   \
    __attribute__((noinline)) static void name(unsigned choices, int depth) \
    {                                                                       \
        for (int i = 0; i < 40; i++)                                        \
            sink = sink + (work);                                           \
        step(choices, depth);                                               \
        sink = depth;                                                       \
    }

STAGE(scan, i)
STAGE(parse, i * 3)
STAGE(check, i ^ 5)
STAGE(emit, i ? 0 : (unsigned)getppid())

static void step(unsigned choices, int depth)
{
    static void (*const stages[])(unsigned, int) = {scan, parse, check, emit};

    if (depth)
        stages[choices % 4](choices / (depth % 2 ? 4 : 1), depth - 1);
}

int main(int count, char **words)
{
    struct timespec start;
    struct timespec end;
    long rounds = count > 1 ? atol(words[1]) : 0;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long round = 0; round < rounds; round++)
        step((unsigned)round * 2654435761U >> 16, DEPTH);
    clock_gettime(CLOCK_MONOTONIC, &end);

    /* Its own view of the time leaves out how long a profiler takes to start and finish. */
    FILE *times = fopen(count > 2 ? words[2] : "/dev/null", "a");
    return !times ||
           fprintf(times, "%f\n",
                   (double)(end.tv_sec - start.tv_sec) +
                       (double)(end.tv_nsec - start.tv_nsec) / 1e9) < 0 ||
           fclose(times);
}
