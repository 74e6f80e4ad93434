/* What both debug probes have in common: being plugged in, and the pace of USB. */
#include "chip.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME_NANOSECONDS 1000000

/* So that a small buffer overflows for want of USB, and never because this machine is busy. */
#define LONGEST_STALL 0.004

/* Seconds of the core's time for each request, however long this machine takes over it. */
#define QUICK_STEP 0.0005
#define LONG_STEP 0.005

bool has_fault(const char *name)
{
    const char *faults = getenv("SIM_FAULTS");
    return faults && strstr(faults, name);
}

void usb_plug_in(uint32_t buffer_size)
{
    variant_power_on();
    trace_power_on(buffer_size);
    core_power_on();
    if (buffer_size <= SMALL_BUFFER_SIZE)
        core_limit_catch_up(LONGEST_STALL);
    if (has_fault("quick-steps") || has_fault("long-steps"))
        core_leave_wall_clock(has_fault("long-steps") ? LONG_STEP : QUICK_STEP);
}

bool usb_is_plugged(void)
{
    const char *unplugged = getenv("SIM_UNPLUGGED");
    return !unplugged || access(unplugged, F_OK) != 0;
}

void usb_unplug(void)
{
    const char *truth = getenv("SIM_TRUTH");
    const char *stacks = getenv("SIM_STACKS");
    const char *losses = getenv("SIM_LOSSES");

    if (truth)
        trace_save_truth(truth);
    if (stacks)
        trace_save_stacks(stacks);
    if (losses)
        trace_save_losses(losses);
}

/* At full speed, a HID device is polled once in each frame. */
void usb_await_frame(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    if (has_fault("full-speed"))
        nanosleep(&(struct timespec){0, FRAME_NANOSECONDS - now.tv_nsec % FRAME_NANOSECONDS}, NULL);
}
