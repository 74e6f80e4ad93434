/* Recurses once, takes ticks for a while, and stops at a BKPT if it is told to. */
#include "board.h"

volatile uint32_t sink;
volatile uint32_t should_stop;

NOINLINE void descend(unsigned depth)
{
    for (unsigned i = 0; i < 500; i++)
        sink++;
    if (depth)
        descend(depth - 1);
    sink++;
}

NOINLINE void lengthy(void)
{
    board_sleep(1600);
}

int main(void)
{
    board_set_clock(48);
    descend(4);
    board_start_ticks(48000);
    lengthy();
    while (!should_stop)
        continue;
    __asm__ volatile("bkpt");
    return 0;
}
