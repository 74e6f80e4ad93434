/* For -pg: calls of known number, a cycle, and the kinds of symbol that gprof mislays. */
#include <time.h>

#define KEPT __attribute__((noinline))

/* A macro, so that the time is the function's own. */
#define SPIN(milliseconds)                                                                 \
    for (clock_t end = clock() + (milliseconds) * (CLOCKS_PER_SEC / 1000); clock() < end;) \
        for (volatile int i = 0; i < 1000000; i++)

KEPT void leaf(void)
{
    SPIN(5);
}

KEPT void often(void)
{
    for (int i = 0; i < 30; i++)
        leaf();
}

KEPT void seldom(void)
{
    for (int i = 0; i < 10; i++)
        leaf();
}

KEPT void ping(int depth);

KEPT void pong(int depth)
{
    leaf();
    if (depth)
        ping(depth - 1);
}

KEPT void ping(int depth)
{
    SPIN(10);
    pong(depth);
}

KEPT void recurse(int depth)
{
    SPIN(10);
    if (depth)
        recurse(depth - 1);
}

#ifdef AWKWARD
static KEPT void cloned(void) __asm__("cloned.isra.0");

static KEPT void cloned(void)
{
    SPIN(150);
}

KEPT __attribute__((weak)) void weakling(void)
{
    SPIN(150);
}
#endif

int main(void)
{
    often();
    seldom();
    ping(4);
    pong(0);
    recurse(5);
#ifdef AWKWARD
    cloned();
    weakling();
#endif
    return 0;
}
