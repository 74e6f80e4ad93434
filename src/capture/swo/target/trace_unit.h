/* Sets up the path from the DWT through the ITM and the TPIU to the debug probe, and samples. */
#ifndef CAPTURE_SWO_TARGET_TRACE_UNIT_H
#define CAPTURE_SWO_TARGET_TRACE_UNIT_H

#include "capture/openocd/cycle_counter.h"
#include "capture/swo/settings.h"
#include "capture/swo/target/chips.h"
#include "capture/swo/target/data_trace.h"
#include "decode/coresight/rates.h"

struct trace_unit {
    struct cortex_m *core;
    const struct swo_settings *settings;
    struct swo_rates asked;
    struct data_trace data_trace; /* claimed; it is on while sampling is */

    /* Set by trace_unit_tune(). */
    uint64_t hertz;
    uint64_t baud;
    uint64_t periods[2];
    uint64_t sample_bytes; /* in a second, at the first of those */
    uint64_t usb_bytes;    /* that the debug probe can pass on in a second; 0 if unknown */

    uint64_t period; /* of the latest sampling */
    bool is_sampling;

    /* The rest is its own. */
    bool is_attached;
    bool has_tpiu_object;
    struct chip chip;
    uint32_t original_tcr;
    uint32_t original_ter;
    uint64_t turns;
};

/* Set the first four members first. */
bool trace_unit_take_over(struct trace_unit *trace_unit, struct error *error);

/* With sampling off: chooses the baud and the periods for this clock, and opens the link. */
bool trace_unit_tune(struct trace_unit *trace_unit, uint64_t hertz, struct error *error);

bool trace_unit_start(struct trace_unit *trace_unit, struct error *error);
bool trace_unit_stop(struct trace_unit *trace_unit, struct error *error);

/*
 * Every period is a multiple of 64 or 1024 cycles, so no choice of periods gets out of step with a
 * loop whose length divides that. These two move the sampler against the code. Each also changes
 * the period, and does nothing if a fixed one was asked for.
 */

/* While the core runs: pauses the cycle counter, for as long as a command happens to take. */
bool trace_unit_slip(struct trace_unit *trace_unit, struct error *error);

/* While it is halted, before trace_unit_start(): moves the counter on, and the count stays exact.
 */
bool trace_unit_shift(struct trace_unit *trace_unit, struct cycle_count *count,
                      struct error *error);

/* With sampling off: waits until what was on its way has arrived. */
bool trace_unit_drain(struct trace_unit *trace_unit, struct error *error);

/* Closes the link, and puts the ITM and OpenOCD's TPIU settings back. */
bool trace_unit_restore(struct trace_unit *trace_unit, struct error *error);

#endif
