/*
 * The details in a stream that offers results. All these numbers are stored in recordings.
 *
 * A call with a result calls nothing itself. It ends in a LEAVE if it was timed, and otherwise in
 * a SUSPEND.
 */
#ifndef MODEL_RESULTS_H
#define MODEL_RESULTS_H

#include "model/event.h"
#include "model/outcome.h"

/* Of the event that ends a call. */
enum result_value {
    RESULT_OUTCOME,
    RESULT_ERROR,    /* Linux's errno, or 0 */
    RESULT_RETURNED, /* if there was no error */
    RESULT_VALUES,
};

/* Of a SUMMARY, whose calls all had one outcome and one error. Durations are as measured. */
enum latency_value {
    LATENCY_OUTCOME = SUMMARY_VALUES,
    LATENCY_ERROR,
    LATENCY_MIN,
    LATENCY_MAX,
    LATENCY_SQUARES_LOW, /* the sum of the squares, in 128 bits */
    LATENCY_SQUARES_HIGH,
    LATENCY_FIRST_BUCKET, /* see buckets.h */
    LATENCY_COUNTS,       /* the calls in that bucket; those in the next ones follow */
};

#endif
