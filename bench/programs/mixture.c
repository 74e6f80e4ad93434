/* Alternates, every few milliseconds, between short calls, longer ones and one loop. */
#include <stdint.h>

#define KEPT __attribute__((noinline))

static inline __attribute__((always_inline, no_instrument_function)) void work(long steps)
{
    uint64_t a = 1, b = 2;

    for (long i = 0; i < steps; i++) {
        a = (a ^ (uint64_t)i) + 1;
        b = (b ^ (uint64_t)i) + 3;
        __asm__ volatile("" : "+r"(a), "+r"(b));
    }
}

KEPT void short_call(void)
{
    work(200);
}

KEPT void longer_call(void)
{
    work(5000);
}

KEPT void loop(void)
{
    work(3000000);
}

int main(void)
{
    for (int round = 0; round < 400; round++) {
        for (int i = 0; i < 15000; i++)
            short_call();
        for (int i = 0; i < 600; i++)
            longer_call();
        loop();
    }
    return 0;
}
