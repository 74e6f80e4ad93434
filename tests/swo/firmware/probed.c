/* Known calls, phases and marks for `record rtt`. It stops at a breakpoint, unless it is ENDLESS.
 */
#include "board.h"

#include <sonde/firmware.h>
#include <sonde/probe.h>

#define ROUNDS 20
#ifndef TINY_CALLS
#define TINY_CALLS 10
#endif
#ifndef CYCLES_A_TICK
#define CYCLES_A_TICK 100000
#endif

volatile uint32_t sink;

#ifdef OWN_CLOCK
uint32_t sonde_firmware_clock(void)
{
    return OWN_CLOCK;
}
#endif

NOINLINE void tiny(void)
{
    sink++;
}

NOINLINE void light(void)
{
    for (uint32_t i = 0; i < 1000; i++)
        sink++;
}

NOINLINE void heavy(void)
{
    for (uint32_t i = 0; i < 3000; i++)
        sink--;
}

NOINLINE void descend(uint32_t depth)
{
    if (depth)
        descend(depth - 1);
    tiny();
}

NOINLINE void burst(void)
{
    for (uint32_t i = 0; i < TINY_CALLS; i++)
        tiny();
}

NOINLINE void unwatched(void)
{
    sonde_resume();
    descend(2);
}

int main(void)
{
    if (CYCLES_A_TICK)
        board_start_ticks(CYCLES_A_TICK);
#ifdef ENDLESS
    for (;;)
        light();
#endif

    for (uint32_t round = 0; round < ROUNDS; round++) {
        sonde_phase_begin("busy");
        burst();
        light();
        sonde_phase_end();
        heavy();
    }

    sonde_mark("rounds done");
    sonde_pause();
    tiny();
    unwatched();
#ifdef DEPTH
    /* Once it is counted, it goes deeper than the probe can keep track of counted calls. */
    for (uint32_t i = 0; i < 100; i++)
        descend(0);
    heavy();
    descend(DEPTH);
    heavy();
#endif
    __asm__ volatile("bkpt");
    return 0;
}
