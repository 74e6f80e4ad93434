/* Two coroutines on stacks side by side, switched with no help from the C library. */
#include "traced.h"

#include <setjmp.h>

#define STACK_SIZE 16384

static char stacks[2][STACK_SIZE] __attribute__((aligned(16)));
static jmp_buf places[3];

TRACED void pass(int from, int to)
{
    if (!_setjmp(places[from]))
        _longjmp(places[to], 1);
    WORK();
}

TRACED void first(void)
{
    pass(0, 2);
    for (;;)
        pass(0, 1);
}

TRACED void take_turn(void)
{
    pass(1, 0);
    WORK();
}

TRACED void second(void)
{
    REPEAT(10)
        take_turn();
    pass(1, 2);
    WORK();
}

UNTRACED void start_on(int stack, void (*work)(void))
{
    if (!_setjmp(places[2]))
        __asm__ volatile("mov %0, %%rsp\n call *%1" : : "r"(stacks[stack] + STACK_SIZE), "r"(work));
}

int main(int count, char **arguments)
{
    if (strcmp(arguments[count - 1], "declared") == 0) {
        sonde_stack(stacks[0], STACK_SIZE);
        sonde_stack(stacks[1], STACK_SIZE);
    }
    start_on(1, first);
    start_on(0, second);
    return 0;
}
