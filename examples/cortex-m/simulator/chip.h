/* An STM32F4, as far as OpenOCD and the example need one, on the Unicorn emulator. */
#ifndef SIMULATOR_CHIP_H
#define SIMULATOR_CHIP_H

#include <stdbool.h>
#include <stdint.h>

#define FLASH_START 0x08000000U
#define FLASH_SIZE (1U << 20)
#define RAM_START 0x20000000U
#define RAM_SIZE (128U << 10)

/* Slower than any real core, so that the emulator keeps up with the wall clock. */
#define CYCLES_AN_INSTRUCTION 16

/* Where a sleeping core is said to be. */
#define ASLEEP 1U

extern uint8_t flash[FLASH_SIZE];
extern uint8_t ram[RAM_SIZE];

/* Whether SIM_FAULTS lists this word. */
bool has_fault(const char *name);

/* core.c: the processor, its debug registers and SysTick. */
void core_power_on(void);
void core_catch_up(void); /* with the wall clock */
uint32_t core_read(uint32_t address);
void core_write(uint32_t address, uint32_t value);
uint32_t core_sampled_pc(void);

/* bus.c: memory, the clock tree and the flash controller. */
void bus_reset(void);
uint32_t bus_read(uint32_t address); /* a whole word */
void bus_write(uint32_t address, uint32_t value, unsigned size);
uint8_t *bus_memory(uint32_t address); /* null outside flash and RAM */
double bus_hertz(void);

/* trace.c: the DWT, the ITM, the TPIU and the probe's end of the wire. */
enum exception_action {
    ENTER = 1,
    EXIT,
    RETURN
};

void trace_power_on(void);
uint32_t trace_read(uint32_t address);
void trace_write(uint32_t address, uint32_t value, unsigned size);
void trace_spend(uint32_t pc); /* the cycles of one instruction */
void trace_exception(unsigned number, enum exception_action action);
void trace_wait(double seconds);  /* while the core is halted */
void trace_listen(uint32_t baud); /* 0 to stop */
uint32_t trace_waiting(void);
uint8_t trace_take(void);

/* Writes "ADDRESS SAMPLED ALL" for each address: its cycles with sampling on, and in all. */
void trace_save_truth(const char *path);

#endif
