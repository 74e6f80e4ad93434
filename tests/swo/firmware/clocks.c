/* Runs at 16, 24 and then 48 MHz, once, and stays there. */
#include "board.h"

#define WORK(name)                                 \
    NOINLINE void name(uint32_t rounds)            \
    {                                              \
        for (uint32_t i = 0; i < rounds; i++)      \
            __asm__ volatile("nop; nop @ " #name); \
    }

WORK(booting)
WORK(slow)
WORK(fast)

NOINLINE void settled(void)
{
    for (;;)
        fast(1000);
}

int main(void)
{
    booting(2000);
    board_set_clock(24);
    slow(300000);
    board_set_clock(48);
    fast(100000);
    settled();
    return 0;
}
