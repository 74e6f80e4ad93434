/* A loop that spends exactly half its time in each of two routines. */
#include "board.h"

#ifndef HALF
#define HALF "128" /* instructions, which makes the loop 4,096 simulated cycles */
#endif

__asm__(".text\n"
        ".global first, second\n"
        "first:  .rept " HALF " - 1\n nop\n .endr\n b second\n"
        "second: .rept " HALF " - 1\n nop\n .endr\n b first\n");

int main(void)
{
    board_set_clock(48);
    __asm__ volatile("b first");
    return 0;
}
