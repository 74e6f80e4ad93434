/*
 * Calls, returns, throws, longjmps and switches among coroutines at random. It keeps its own count
 * of the calls along each path, and prints it: the truth that a recording must match.
 */
#include "traced.h"

#include <csetjmp>
#include <ucontext.h>

extern "C" {

enum {
    NAMES = 3,
    DEEPEST = 7,
    PATHS = 1 << (2 * DEEPEST),
    COROUTINES = 4,
    STACK = 1 << 16
};

/* A path has two bits for each frame. Row 0 is the main stack, and row 1 any coroutine's. */
static long calls[2][PATHS];
static bool may_throw, may_jump;
static ucontext_t scheduler, coroutines[COROUTINES];
static int current = -1;

struct place {
    unsigned path;
    int depth;
    jmp_buf *escape;
};

UNTRACED unsigned dice(unsigned sides)
{
    static unsigned long state = 1;

    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (state >> 33) % sides;
}

void f1(place), f2(place), f3(place);
static void (*const functions[NAMES])(place) = {f1, f2, f3};

static inline __attribute__((always_inline)) SONDE_NO_TRACE void wander(place at, unsigned name)
{
    at = {at.path << 2 | name, at.depth + 1, at.escape};
    calls[current >= 0][at.path]++;

    while (at.depth < DEEPEST && dice(3))
        functions[dice(NAMES)](at);
    if (current >= 0 && !dice(5))
        swapcontext(&coroutines[current], &scheduler);
    if (may_throw && !dice(20))
        throw 1;
    if (may_jump && !dice(20))
        longjmp(*at.escape, 1);
}

TRACED void f1(place at)
{
    wander(at, 1);
}

/* A larger frame, and a place where exceptions stop. */
TRACED void f2(place at)
{
    volatile char padding[300];

    padding[dice(sizeof(padding))] = 0;
    try {
        wander(at, 2);
    } catch (int) {
        WORK();
    }
}

TRACED void f3(place at)
{
    wander(at, 3);
}

TRACED void root()
{
    jmp_buf escape;

    try {
        if (!setjmp(escape))
            functions[dice(NAMES)]({0, 0, &escape});
    } catch (int) {
        WORK();
    }
}

TRACED void coroutine()
{
    for (;;)
        root();
}

UNTRACED void print_path(unsigned path)
{
    if (path > 3)
        print_path(path >> 2);
    printf(";f%u", path & 3);
}

UNTRACED void make_coroutines()
{
    static char stacks[COROUTINES][STACK];

    for (int i = 0; i < COROUTINES; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack.ss_sp = stacks[i];
        coroutines[i].uc_stack.ss_size = STACK;
        makecontext(&coroutines[i], coroutine, 0);
    }
}
}

int main(int count, char **arguments)
{
    const char *moves = arguments[count - 1];

    may_throw = strstr(moves, "throw");
    may_jump = strstr(moves, "jump");
    make_coroutines();
    REPEAT(1000) {
        root();
        if (strstr(moves, "switch")) {
            current = (int)dice(COROUTINES);
            swapcontext(&scheduler, &coroutines[current]);
            current = -1;
        }
    }

    for (unsigned i = 0; i < 2 * PATHS; i++) {
        if (calls[i / PATHS][i % PATHS]) {
            printf("%ld main;%sroot", calls[i / PATHS][i % PATHS], i < PATHS ? "" : "coroutine;");
            print_path(i % PATHS);
            putchar('\n');
        }
    }
    return 0;
}
