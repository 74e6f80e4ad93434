/* Clocks, bauds and sampling periods: how they are written, and which go together. */
#ifndef DECODE_CORESIGHT_RATES_H
#define DECODE_CORESIGHT_RATES_H

#include "base/units.h"

/* A period is 1 to 16 times one of these. */
#define RATES_SHORT_TAP 64
#define RATES_LONG_TAP 1024
#define RATES_MOST_TAPS 16

/* "168M", "168MHz" or "115200". The multiples are decimal. Null leaves the rate as it is. */
bool rates_parse(const char *option, const char *text, uint64_t *rate, struct error *error);

/* "168 MHz" or "2 Mbaud". */
struct figure rates_figure(uint64_t rate, const char *unit);

/* The number with the fewest digits that lies between two others. */
uint64_t rates_roundest(double low, double high);

bool rates_check_trace_id(uint64_t id, struct error *error);
bool rates_check_period(uint64_t period, struct error *error);

/* The fastest baud, up to `limit`, that divides from this trace clock; 0 if there is none. */
uint64_t rates_baud_up_to(uint64_t trace_hertz, uint64_t limit);

/* Whether a UART can follow what the trace clock's divider makes of this baud. */
bool rates_check_baud(uint64_t trace_hertz, uint64_t baud, struct error *error);

struct link_budget {
    uint64_t hertz;
    uint64_t baud;
    bool is_stamped;    /* for exceptions or data trace, which need room too */
    uint64_t period;    /* the one that was asked for, or 0 */
    uint64_t usb_bytes; /* that the debug probe can pass on in a second; 0 if there is no limit */
};

/* The bytes that samples at this period take in a second. */
uint64_t rates_bytes_for(const struct link_budget *budget, uint64_t period);

/* The two periods to take turns with; both the same if one was asked for. */
bool rates_choose_periods(const struct link_budget *budget, uint64_t periods[2],
                          struct error *error);

#endif
