/* Measures what a hook costs, in the process and on the clock that it will run with. */
#ifndef SONDE_CORE_CALIBRATE_H
#define SONDE_CORE_CALIBRATE_H

#include "thread.h"

/* A function passed to sonde_calibrate() makes this many events. */
#define SONDE_CALIBRATION_EVENTS (SONDE_NARROW ? 16 : 64)

/*
 * Returns the cost of one event, as in struct sonde_process_notice, or 0 if the clock stood still.
 * `thread` is the caller's, not yet used, and is to be started again afterwards. No other thread
 * is recording yet. The events go to private memory.
 */
SONDE_INTERNAL uint64_t sonde_calibrate(struct sonde_thread *thread, void (*make_events)(void));

/* The same for a hook that only counts, where its site has this key. 0 unless it is adaptive. */
SONDE_INTERNAL uint64_t sonde_calibrate_counting(struct sonde_thread *thread,
                                                 void (*make_events)(void), uint64_t key);

#endif
