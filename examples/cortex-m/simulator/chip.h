/* An STM32F4, as far as OpenOCD and the example need one, on the Unicorn emulator. */
#ifndef SIMULATOR_CHIP_H
#define SIMULATOR_CHIP_H

#include <stdbool.h>
#include <stdint.h>

#define FLASH_START 0x08000000U
#define FLASH_SIZE (1U << 20)
#define RAM_START 0x20000000U
#define RAM_SIZE (128U << 10)

#define SMALL_BUFFER_SIZE 4096U /* of a real debug probe, for trace */

/* Slower than any real core, so that the emulator keeps up with the wall clock. */
#define CYCLES_AN_INSTRUCTION 16

/* Where a sleeping core is said to be. */
#define ASLEEP 1U

extern uint8_t flash[FLASH_SIZE];
extern uint8_t ram[RAM_SIZE];

/* Whether SIM_FAULTS lists this word. */
bool has_fault(const char *name);

/* variants.c: the debug registers and trace clocks of other chips, by SIM_CHIP. */
struct variant {
    const char *name;
    uint32_t port_id;   /* of the debug port */
    unsigned core_port; /* the access port */
    uint32_t tpiu;      /* its address on the core's bus */
    double core_hertz;  /* or 0 for what the firmware sets */
    bool is_baseline;   /* it says that it is a Cortex-M0+, and counts no cycles */
};

extern const struct variant *variant;

void variant_power_on(void);
void variant_reset(void);
bool variant_read(uint32_t address, uint32_t *value); /* false if it is none of theirs */
bool variant_write(uint32_t address, uint32_t value);
bool variant_drives_pin(void);
double variant_trace_hertz(void);

/* Where an access port's address lies on the core's bus; false if there is no such port. */
bool variant_map_port(unsigned port, uint32_t *address);

/* usb.c: what both debug probes have in common. */
void usb_plug_in(uint32_t buffer_size); /* for trace */
bool usb_is_plugged(void);
void usb_unplug(void);
void usb_await_frame(void);

/* core.c: the processor, its debug registers and its exceptions. */
void core_power_on(void);
void core_catch_up(void); /* with the wall clock */
void core_limit_catch_up(double seconds);
void core_leave_wall_clock(double seconds); /* for each catching up, from now on */
void core_reset(void);
void core_report_writes(void); /* to trace_data(), from now on */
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

void trace_power_on(uint32_t buffer_size);
uint32_t trace_read(uint32_t address);
void trace_write(uint32_t address, uint32_t value, unsigned size);
void trace_spend(uint32_t pc); /* the cycles of one instruction */
void trace_exception(unsigned number, enum exception_action action);
void trace_resume_on(uint32_t process_stack); /* 0 for the main stack */
void trace_data(uint32_t address, uint32_t value, unsigned size);
void trace_wait(double seconds);  /* while the core is halted */
void trace_listen(uint32_t baud); /* 0 to stop */
uint32_t trace_waiting(void);
uint8_t trace_take(void);

/* Writes "ADDRESS SAMPLED ALL" for each address: its cycles with sampling on, and in all. */
void trace_save_truth(const char *path);

/* The same for each value of the process stack's pointer: the cycles after returns to it. */
void trace_save_stacks(const char *path);

/* Writes "ARRIVED LOST": the bytes that reached the probe, and those that it had no room for. */
void trace_save_losses(const char *path);

#endif
