#include "decode/coresight/rates.h"

#include "decode/coresight/framing/tpiu.h"
#include "decode/coresight/itm/packet.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LONGEST_PERIOD (RATES_MOST_TAPS * RATES_LONG_TAP)
#define LARGEST_DIVIDER 8192
#define BITS_A_BYTE 10
#define TIMESTAMP_SIZE 3
#define UART_TOLERANCE 0.03

/* The part of the link that samples get. Text, and any exceptions, need the rest. */
#define SAMPLES_SHARE 0.85
#define SAMPLES_SHARE_WITH_EXCEPTIONS 0.5

/* The part of USB that the link is taken to have. Commands to the debug probe need the rest. */
#define LINK_SHARE_OF_USB 0.6

bool rates_parse(const char *option, const char *text, uint64_t *rate, struct error *error)
{
    if (!text)
        return true;

    char *rest;
    double number = strtod(text, &rest);
    const char *multiple = *rest ? strchr("kmg", tolower((unsigned char)*rest)) : NULL;
    if (multiple) {
        number *= *multiple == 'k' ? 1e3 : *multiple == 'm' ? 1e6 : 1e9;
        rest++;
    }

    bool has_unit = !*rest || strcasecmp(rest, "Hz") == 0 || strcasecmp(rest, "baud") == 0;
    if (isdigit((unsigned char)*text) && has_unit && number >= 1000 && number <= UINT32_MAX) {
        *rate = (uint64_t)llround(number);
        return true;
    }
    error_set(error, ERROR_USAGE, "%s: '%s' is not a rate between 1k and 4G", option, text);
    return error_advise(error, "give a number with k or M, as in 168M, or all its digits");
}

struct figure rates_figure(uint64_t rate, const char *unit)
{
    struct figure figure;
    bool is_large = rate >= 1000000;

    snprintf(figure.text, sizeof(figure.text), "%.4g %s%s", (double)rate / (is_large ? 1e6 : 1e3),
             is_large ? "M" : "k", unit);
    return figure;
}

uint64_t rates_roundest(double low, double high)
{
    double middle = (low + high) / 2;

    for (uint64_t step = 1000000000; step > 1; step /= 10) {
        double rounded = round(middle / (double)step) * (double)step;
        if (rounded >= low && rounded <= high)
            return (uint64_t)rounded;
    }
    return (uint64_t)middle;
}

bool rates_check_trace_id(uint64_t id, struct error *error)
{
    return id <= TPIU_LAST_SOURCE ||
           error_set(error, ERROR_USAGE, "--trace-id goes up to %d", TPIU_LAST_SOURCE);
}

/* The shortest that the DWT can count and that is no shorter than this; 0 if there is none. */
static uint64_t period_from(uint64_t cycles)
{
    uint64_t tap = cycles <= RATES_MOST_TAPS * RATES_SHORT_TAP ? RATES_SHORT_TAP : RATES_LONG_TAP;
    return cycles > LONGEST_PERIOD ? 0 : MAX((cycles + tap - 1) / tap, 1) * tap;
}

bool rates_check_period(uint64_t period, struct error *error)
{
    if (!period || period_from(period) == period)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "the chip cannot sample every %" PRIu64 " cycles", period);
    return error_advise(error, "a period is 1 to 16 times 64 or 1024: try --period %" PRIu64,
                        period_from(MIN(period, LONGEST_PERIOD)));
}

uint64_t rates_baud_up_to(uint64_t trace_hertz, uint64_t limit)
{
    uint64_t divider = (trace_hertz + limit - 1) / limit;
    return divider <= LARGEST_DIVIDER ? trace_hertz / divider : 0;
}

bool rates_check_baud(uint64_t trace_hertz, uint64_t baud, struct error *error)
{
    uint64_t divider = MIN(MAX((trace_hertz + baud / 2) / baud, 1), LARGEST_DIVIDER);
    uint64_t actual = trace_hertz / divider;
    if (fabs((double)actual / (double)baud - 1) <= UART_TOLERANCE)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "a trace clock of %s cannot be divided to within 3%% of %s",
              rates_figure(trace_hertz, "Hz").text, rates_figure(baud, "baud").text);
    return error_advise(error, "the nearest is --baud %" PRIu64, actual);
}

/* The baud that samples alone take up. */
static double baud_for(const struct link_budget *budget, uint64_t period)
{
    unsigned size = ITM_SAMPLE_SIZE + (budget->is_stamped ? TIMESTAMP_SIZE : 0);
    return (double)budget->hertz / (double)period * size * BITS_A_BYTE;
}

uint64_t rates_bytes_for(const struct link_budget *budget, uint64_t period)
{
    return (uint64_t)(baud_for(budget, period) / BITS_A_BYTE);
}

static bool explain_misfit(const struct link_budget *budget, uint64_t period, uint64_t fitting,
                           struct error *error)
{
    uint64_t needed = (uint64_t)ceil(baud_for(budget, period));

    error_set(error, ERROR_UNSUPPORTED,
              "a sample every %s cycles at %s%s needs %s, and the link has %s",
              units_count(period).text, rates_figure(budget->hertz, "Hz").text,
              period == LONGEST_PERIOD ? ", the slowest that the chip offers," : "",
              rates_figure(needed, "baud").text, rates_figure(budget->baud, "baud").text);
    if (fitting)
        return error_advise(error, "use --period %" PRIu64 ", leave --period out, or raise --baud",
                            fitting);
    return error_advise(error, "raise --baud if the debug probe can go faster, or use --poll");
}

bool rates_choose_periods(const struct link_budget *budget, uint64_t periods[2],
                          struct error *error)
{
    double share = budget->is_stamped ? SAMPLES_SHARE_WITH_EXCEPTIONS : SAMPLES_SHARE;
    double shortest = baud_for(budget, 1) / (double)budget->baud;
    uint64_t fitting = period_from((uint64_t)ceil(shortest));
    double usb_baud = (double)budget->usb_bytes * BITS_A_BYTE * LINK_SHARE_OF_USB;
    double carried = budget->usb_bytes ? MAX(shortest, baud_for(budget, 1) / usb_baud) : shortest;
    uint64_t comfortable = period_from((uint64_t)ceil(carried / share));

    if (!fitting || (budget->period && budget->period < fitting))
        return explain_misfit(budget, budget->period ? budget->period : LONGEST_PERIOD, fitting,
                              error);

    /* Neighbours share no factor but the tap. */
    periods[0] = budget->period ? budget->period : comfortable ? comfortable : LONGEST_PERIOD;
    periods[1] =
        budget->period || periods[0] == LONGEST_PERIOD ? periods[0] : period_from(periods[0] + 1);
    return true;
}
