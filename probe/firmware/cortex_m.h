/* The port: interrupt masking, the mode and the clock of any Cortex-M, in Armv6-M instructions. */
#ifndef SONDE_FIRMWARE_CORTEX_M_H
#define SONDE_FIRMWARE_CORTEX_M_H

#include "../core/rtt_layout.h"

#include <sonde/firmware.h>
#include <stdbool.h>

#if !defined(__ARM_ARCH_PROFILE) || __ARM_ARCH_PROFILE != 'M' || defined(__ARM_BIG_ENDIAN)
#error "sonde cc --firmware is for a little-endian Cortex-M; for other processors, use --enclave"
#endif

#pragma weak sonde_firmware_clock

#define DWT_CYCCNT (*(volatile uint32_t *)0xe0001004)
#define SYST_RVR (*(volatile uint32_t *)0xe000e014)
#define SYST_CVR (*(volatile uint32_t *)0xe000e018)
#define SYSTICK_EXCEPTION 15
#define CONTROL_UNPRIVILEGED 1U
#define CONTROL_PROCESS_STACK 2U

#define PORT static inline __attribute__((always_inline))

/* Returns what to restore. */
PORT uint32_t port_mask(void)
{
    uint32_t mask;

    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(mask) : : "memory");
    return mask;
}

PORT void port_restore(uint32_t mask)
{
    __asm__ volatile("msr primask, %0" : : "r"(mask) : "memory");
}

/* The one that is being handled, or 0. */
PORT uint32_t port_exception(void)
{
    uint32_t number;

    __asm__ volatile("mrs %0, ipsr" : "=r"(number));
    return number;
}

PORT uint32_t port_control(void)
{
    uint32_t control;

    __asm__ volatile("mrs %0, control" : "=r"(control));
    return control;
}

/* So that the debug port sees the stores before it, before those after it. */
PORT void port_publish(void)
{
    __asm__ volatile("dmb" : : : "memory");
}

struct port_clock {
    uint32_t now;
    uint32_t last_reading;
    uint32_t tick_handler; /* the first function that was seen to handle SysTick */
    bool has_wrapped;      /* since that last ran */
};

/*
 * SysTick is the firmware's, so it is only read, and not its flag, which a read would clear. A wrap
 * shows as a count that has gone up.
 */
PORT void port_read_clock(struct port_clock *clock, uint32_t kind)
{
    if (kind != SONDE_RTT_SYSTICK) {
        clock->now = kind == SONDE_RTT_OWN_CLOCK && sonde_firmware_clock ? sonde_firmware_clock()
                                                                         : DWT_CYCCNT;
        return;
    }

    uint32_t reading = SYST_CVR;
    uint32_t reload = SYST_RVR;
    uint32_t last = clock->last_reading;

    clock->last_reading = reading;
    if (last > reload || reading > reload) /* the firmware is setting it up */
        return;

    clock->now += last - reading;
    if (reading > last) {
        clock->now += reload + 1;
        clock->has_wrapped = true;
    }
}

/* A handler starts. If it is SysTick's, and later than last time, it may be all that shows a wrap.
 */
PORT void port_note_handler(struct port_clock *clock, uint32_t function)
{
    if (port_exception() != SYSTICK_EXCEPTION)
        return;

    if (function == clock->tick_handler && !clock->has_wrapped)
        clock->now += SYST_RVR + 1;
    if (!clock->tick_handler && clock->has_wrapped) /* else the probe may have started in it */
        clock->tick_handler = function;
    if (function == clock->tick_handler)
        clock->has_wrapped = false;
}

#endif
