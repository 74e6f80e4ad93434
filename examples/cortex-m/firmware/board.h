/* Start-up, clock, tick and text output for an STM32F4. */
#ifndef FIRMWARE_BOARD_H
#define FIRMWARE_BOARD_H

#include <stdint.h>

#define NOINLINE __attribute__((noinline))
#define IN_RAM __attribute__((section(".ramfunc"), noinline))

/* From 24 to 54. The chip starts at 16 MHz. */
void board_set_clock(uint32_t megahertz);

void board_start_ticks(uint32_t cycles);
void board_sleep(uint32_t tick_count);

/* To ITM port 0, if a debugger has turned it on. */
void board_print(const char *text);

int main(void);

#endif
