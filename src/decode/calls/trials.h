/* A thread's probe cost, as the mean of the trials among its events. See SONDE_RECORD_TRIAL. */
#ifndef DECODE_CALLS_TRIALS_H
#define DECODE_CALLS_TRIALS_H

#include <stdbool.h>
#include <stdint.h>

struct trials {
    uint64_t code; /* the latest trial's events have codes from this on */
    uint64_t code_count;
    unsigned events; /* of that trial, so far */
    uint64_t start;

    uint64_t costs; /* the sum over the trials */
    uint64_t count;
    uint64_t outliers; /* in a row */

    /* The caller keeps these. */
    uint64_t thread_start;
    uint64_t words; /* that the thread has written, nearly all of them events */
};

static inline bool trials_have_code(const struct trials *trials, uint64_t code)
{
    return code - trials->code < trials->code_count;
}

void trials_begin(struct trials *trials, uint64_t code, uint64_t code_count);

/* Returns the cost that the track should have now, given the one that it has. */
uint32_t trials_take_event(struct trials *trials, uint64_t time, uint32_t cost);

#endif
