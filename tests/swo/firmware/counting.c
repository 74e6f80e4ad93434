/* Writes known values to two variables, and says so. */
#include "board.h"

volatile uint32_t level;
volatile uint8_t flags[2];

__attribute__((noinline)) void count(void)
{
    for (uint32_t step = 1; step <= 20; step++) {
        level = 100000 * step;
        flags[step % 2] = (uint8_t)step;
        for (volatile unsigned i = 0; i < 500; i++)
            continue;
    }
    board_print("counted \033[2J\n");
}

int main(void)
{
    for (;;)
        count();
}
