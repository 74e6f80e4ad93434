/* leaves MILLISECONDS: three quarters of the time in a leaf with no frame is for one caller. */
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline, used))

KEPT unsigned leaf(unsigned state)
{
#ifdef LEAF_HAS_FRAME
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
#endif
    for (int i = 0; i < 2000; i++)
        __asm__ volatile("" : "+r"(state));
    return state;
}

KEPT unsigned heavy(unsigned state)
{
    for (int i = 0; i < 300; i++)
        state += leaf(state);
    return state;
}

KEPT unsigned light(unsigned state)
{
    for (int i = 0; i < 100; i++)
        state += leaf(state);
    return state;
}

/* It has a frame record, and an address in another function where its link register was. */
KEPT void borrower(void)
{
#ifdef __aarch64__
    register const char *link __asm__("x30") = (const char *)heavy + 8;

    for (int i = 0; i < 200000; i++)
        __asm__ volatile("" : "+r"(link));
#endif
}

int main(int count, char **words)
{
    clock_t budget = count > 1 ? atol(words[1]) * (CLOCKS_PER_SEC / 1000) : 0;
    unsigned state = 0;

    for (clock_t start = clock(); clock() - start < budget;) {
        state = light(heavy(state));
        borrower();
    }
    return 0;
}
