/*
 * Spends half its time in millions of short calls, and half in one long loop.
 *
 *     halves STEPS CALLS LOOP_STEPS [chain]
 *
 * Prints the seconds of each half. The calls are independent, unless `chain` makes each one's work
 * a single chain of dependent steps.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline, no_instrument_function))

static int is_chain;

INLINED void work(long steps)
{
    uint64_t a = 1, b = 2, c = 3, d = 4;

    for (long i = 0; i < steps && is_chain; i++) {
        a = a * a + 1;
        __asm__ volatile("" : "+r"(a));
    }
    for (long i = 0; i < steps && !is_chain; i++) {
        a = (a ^ (uint64_t)i) + 1;
        b = (b ^ (uint64_t)i) + 3;
        c = (c ^ (uint64_t)i) + 5;
        d = (d ^ (uint64_t)i) + 7;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    }
}

KEPT void short_call(long steps)
{
    work(steps);
}

KEPT void many_calls(long steps, long calls)
{
    while (calls--)
        short_call(steps);
    __asm__ volatile("");
}

KEPT void long_loop(long steps)
{
    work(steps);
}

INLINED double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    is_chain = count > 4;

    double start = now();
    many_calls(strtol(arguments[1], NULL, 10), strtol(arguments[2], NULL, 10));
    double middle = now();
    long_loop(strtol(arguments[3], NULL, 10));
    printf("%.9f %.9f\n", middle - start, now() - middle);
    return 0;
}
