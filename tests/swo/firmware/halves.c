/* Spends half its time in flash, and half in RAM. */
#include "board.h"

#define ROUNDS 101

volatile uint32_t sink;

NOINLINE void in_flash(void)
{
    for (unsigned i = 0; i < ROUNDS; i++)
        sink++;
}

IN_RAM void in_ram(void)
{
    for (unsigned i = 0; i < ROUNDS; i++)
        sink--;
}

int main(void)
{
    board_set_clock(48);
    for (;;) {
        in_flash();
        in_ram();
    }
}
