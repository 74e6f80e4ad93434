/* The core's cycle counter: made wider than its 32 bits, and timed to find the core's clock. */
#ifndef CAPTURE_OPENOCD_CYCLE_COUNTER_H
#define CAPTURE_OPENOCD_CYCLE_COUNTER_H

#include "capture/openocd/cortex_m.h"

/* All zero is one that has not been read. */
struct cycle_count {
    uint64_t cycles;
    uint32_t last_reading;
    uint64_t last_time;
    bool was_disturbed; /* it jumped, so the firmware writes to it */
};

/* Must be called more often than the counter wraps. */
bool cycle_counter_count(struct cortex_m *core, struct cycle_count *count, struct error *error);

/* Moves the halted core's counter on by some cycles, which are not counted. */
bool cycle_counter_shift(struct cortex_m *core, struct cycle_count *count, uint32_t cycles,
                         struct error *error);

/* Takes a tenth of a second or so, in which the core runs and its counter must not be paused. */
bool cycle_counter_measure(struct cortex_m *core, uint64_t *hertz, struct error *error);

/*
 * The same for a halted core, whose firmware does not advance: the core spins with interrupts
 * masked, and is put back. The image may be null.
 */
bool cycle_counter_measure_in_place(struct cortex_m *core, const struct image *image,
                                    uint64_t *hertz, struct error *error);

/* Whether two clocks are close enough for one baud to serve both. */
bool cycle_counter_agrees(uint64_t a, uint64_t b);

#endif
