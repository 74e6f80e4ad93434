/*
 * What Cortex-M firmware can tell the probe of `sonde cc --firmware`, beyond <sonde/probe.h>. For
 * FreeRTOS, <sonde/freertos.h> makes these calls. They do nothing in a build without that probe.
 */
#ifndef SONDE_FIRMWARE_H
#define SONDE_FIRMWARE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SONDE_TASK_READY = 1,
    SONDE_TASK_BLOCKED = 2,
    SONDE_TASK_DELETED = 3,
    SONDE_TASK_RUNS = 4 /* next, on the process stack; it is ready when it no longer does */
};

/* It is null in firmware without the probe. */
extern void sonde_task_request(int event, const void *task, const char *name) __attribute__((weak));

/* `task` is any address that is the task's own. The name must last as long as the task does. */
#define SONDE_TASK(event, task, name) \
    (sonde_task_request ? sonde_task_request(event, task, name) : (void)0)

/*
 * Define this only for a chip with neither a cycle counter nor SysTick, or to use another timer.
 * It counts up through all 32 bits, and is called with interrupts masked.
 */
uint32_t sonde_firmware_clock(void) __attribute__((no_instrument_function));

#ifdef __cplusplus
}
#endif

#endif
