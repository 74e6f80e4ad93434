/* The recorder's own clocks, which both read 0 at the start. */
#ifndef CAPTURE_CALLS_HOST_CLOCK_H
#define CAPTURE_CALLS_HOST_CLOCK_H

#include "decode/calls/timebase.h"

struct host_clock {
    bool uses_cpu; /* else CLOCK_MONOTONIC */
    struct timebase cpu;
    struct timebase monotonic;
};

/* Takes about two milliseconds, if it has to measure the processor's counter. */
void host_clock_start(struct host_clock *clock, bool uses_cpu);

uint64_t host_clock_now(const struct host_clock *clock);

/* Null if the processor's counter keeps time, on every core alike; otherwise why not. */
const char *cpu_clock_fault(void);

const char *cpu_clock_name(void);

/* This processor's number in an ELF header, if it has a counter that probes read; else 0. */
unsigned cpu_clock_machine(void);

#endif
