/*
 * What only some events carry. A detail says which of the lists below its values follow. A value
 * that is absent reads as 0, so the lists can grow. All these numbers are stored in recordings.
 */
#ifndef MODEL_DETAIL_H
#define MODEL_DETAIL_H

#include "model/outcome.h"

#include <stddef.h>
#include <stdint.h>

enum detail_type {
    DETAIL_TEXT, /* of a mark */
    DETAIL_SUMMARY,
    DETAIL_LATENCIES,
    DETAIL_SAMPLE,
    DETAIL_BLOCK,
    DETAIL_RESULT,
    DETAIL_INTERRUPT,
    DETAIL_STEP,
    DETAIL_WAIT,
    DETAIL_VARIABLE,
    DETAIL_ARGUMENTS, /* of an enter; see value.h */
    DETAIL_RETURNED,  /* of a function's leave, likewise */
    DETAIL_TYPES,
};

enum summary_value {
    SUMMARY_CALLS,
    SUMMARY_SELF,   /* as measured */
    SUMMARY_PROBES, /* how many probes ran in that time */
    SUMMARY_TIMED,  /* calls whose start and end were both seen */
    SUMMARY_MIN,    /* of those calls, less the probe's cost */
    SUMMARY_MAX,
    SUMMARY_VALUES,
};

/* A summary, and more: of system calls with one outcome and one error. Durations are as measured.
 */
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

/* A sample with no detail is one sample, of weight 1. */
enum sample_value {
    SAMPLE_COUNT,
    SAMPLE_WEIGHT,    /* of all of them together, in the track's weight unit */
    SAMPLE_SPAN,      /* from a histogram: they lie somewhere in this many bytes from the offset */
    SAMPLE_SHARED,    /* not 0: the count is this function's part of a bin that others share */
    SAMPLE_DEVIATION, /* of their weights, as a standard deviation */
    SAMPLE_VALUES,

    /* There may follow, for each caller from the innermost out, the offset of its call in it. */
    SAMPLE_CALLS = SAMPLE_VALUES,
};

/* Instructions that follow each other in memory. Streams give blocks only when asked. */
enum block_value {
    BLOCK_SIZE, /* in bytes */
    BLOCK_RUNS, /* how many times each of them ran */
    BLOCK_VALUES,
};

/* Of the event that ends a system call: a LEAVE if it was timed, and otherwise a POP. */
enum result_value {
    RESULT_OUTCOME,  /* an enum outcome */
    RESULT_ERROR,    /* Linux's errno, or 0 */
    RESULT_RETURNED, /* if there was no error */
    RESULT_VALUES,
};

/* Of a handler's enter or leave. Only the first is there if the chip sent no timestamps. */
enum interrupt_value {
    INTERRUPT_NUMBER,     /* as Arm numbers exceptions: 15 is SysTick, and 16 is IRQ 0 */
    INTERRUPT_STAMP,      /* the chip's own clock, which is exact where the timeline may not be */
    INTERRUPT_STAMP_UNIT, /* an enum unit */
    INTERRUPT_VALUES,
};

/* Of a push or a pop on a track of instructions. Streams give them only when asked. */
enum step_value {
    STEP_INSTRUCTIONS, /* that the thread has run so far */
    STEP_CALLER,       /* 1 + the function that holds the call; 0 if there was none */
    STEP_CALL_OFFSET,  /* in that function */
    STEP_VALUES,
};

/* Of a STATE. Its text, if it has one, is the name of the file that was waited for. */
enum wait_value {
    WAIT_FLAGS,
    WAIT_FUTEX,       /* the address that it waited on; or 0 */
    WAIT_WAKER,       /* 1 + the waker's track of states, which may have no events; or 0 */
    WAIT_WAKER_STACK, /* its outermost function; the others follow */
};

enum wait_flag {
    WAIT_GOES_ON = 1 << 0,   /* only a part: the track's next STATE, if any, has more of it */
    WAIT_PREEMPTED = 1 << 1, /* it was ready because it lost its processor, and not on waking */
    WAIT_UNINTERRUPTIBLE = 1 << 2, /* as for a disk */
    WAIT_BY_INTERRUPT = 1 << 3,    /* no thread ended it; any waker's stack is the handler's */
};

/* Of a mark that says what a variable holds. Its text says that too, and starts with the name. */
enum variable_value {
    VARIABLE_VALUE,
    VARIABLE_NAME_LENGTH,
    VARIABLE_WAS_READ, /* and not written */
    VARIABLE_VALUES,
};

#define DETAIL_MOST_VALUES 4096
#define DETAIL_LONGEST_TEXT 4096

struct detail {
    enum detail_type type; /* a later format may add others */
    const uint64_t *values;
    size_t value_count;
    const char *text; /* or null */
};

/* The detail, if there is one and it is of this type. Latencies are a summary too. */
static inline const struct detail *detail_as(const struct detail *detail, enum detail_type type)
{
    if (detail && detail->type == DETAIL_LATENCIES && type == DETAIL_SUMMARY)
        return detail;
    return detail && detail->type == type ? detail : NULL;
}

static inline uint64_t detail_value(const struct detail *detail, size_t index)
{
    return detail && index < detail->value_count ? detail->values[index] : 0;
}

/* A copy in one allocation, for the caller to free. Null for null. */
struct detail *detail_copy(const struct detail *detail);

const char *detail_type_name(enum detail_type type);

#endif
