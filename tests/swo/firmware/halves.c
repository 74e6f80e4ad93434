/* Spends half its time in flash, and half in RAM. */
#include "board.h"

#define ROUNDS 101

/* Neither stores, since a store near code in RAM slows the simulator, and so its polling. */
NOINLINE void in_flash(void)
{
    for (unsigned i = 0; i < ROUNDS; i++)
        __asm__ volatile("nop");
}

IN_RAM void in_ram(void)
{
    for (unsigned i = 0; i < ROUNDS; i++)
        __asm__ volatile("nop");
}

int main(void)
{
    board_set_clock(48);
    for (;;) {
        in_flash();
        in_ram();
    }
}
