/* Two tasks, each on a stack of its own, go through one call. The first is still in it meanwhile.
 */
#include "board.h"

#define STACK_WORDS 64

volatile uint32_t sink;
static uint64_t stacks[2][STACK_WORDS];

void run_on(unsigned number, void (*function)(unsigned), uint64_t *top);

__asm__(".text\n.global run_on\n.thumb_func\n"
        "run_on: push {r4, lr}\n mov r4, sp\n mov sp, r2\n blx r1\n mov sp, r4\n pop {r4, pc}\n");

void task(unsigned number);

NOINLINE void step(unsigned number)
{
    if (number == 0)
        run_on(1, task, stacks[1] + STACK_WORDS);
    for (unsigned i = 0; i < 1000; i++)
        sink++;
}

NOINLINE void task(unsigned number)
{
    step(number);
    sink++;
}

int main(void)
{
    board_set_clock(48);
    for (;;)
        run_on(0, task, stacks[0] + STACK_WORDS);
}
