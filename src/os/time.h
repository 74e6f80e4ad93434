/* The system's time, in nanoseconds. */
#ifndef OS_TIME_H
#define OS_TIME_H

#include "base/units.h"

#include <time.h>

/* In nanoseconds; 0 if it is negative. */
uint64_t time_of_timespec(struct timespec time);

/* CLOCK_MONOTONIC. */
uint64_t time_now(void);

/* CLOCK_REALTIME: since 1970. */
uint64_t time_of_day(void);

/* How long this thread has run. */
uint64_t time_of_thread(void);

#endif
