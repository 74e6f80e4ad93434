/*
 * The vocabulary that every source speaks and every view hears.
 *
 * A thread's events change its stack and move its clock. The time from one event to the next
 * belongs to the function on top of the stack, or to nobody if the stack is empty. Within a
 * thread, time never runs backwards and no event pops an empty stack.
 *
 * Sources that see no calls set the stack with RESUME and SUSPEND, and then say what they know of
 * it with SAMPLE or SUMMARY. In a stream that offers samples, time passing is charged to nobody.
 */
#ifndef MODEL_EVENT_H
#define MODEL_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These numbers are stored in recordings. */
enum event_kind {
    EVENT_LEAVE,   /* the top function returns */
    EVENT_ENTER,   /* function `id` is called */
    EVENT_UNWIND,  /* the top function ends without returning: longjmp, a throw, exit */
    EVENT_PUSH,    /* function `id` is on the stack, though no call to it is seen here */
    EVENT_POP,     /* the top function goes out of sight, though its end is not seen here */
    EVENT_TICK,    /* time passes; `id` counts the probes that ran unseen in it */
    EVENT_SKIP,    /* the time since the last event is nobody's; `id` is an enum skip_reason */
    EVENT_MARK,    /* a label: the detail's text */
    EVENT_SUMMARY, /* totals for the current stack: the detail's values, see enum summary_value */
    EVENT_SAMPLE,  /* the current stack was caught `id` bytes into its top function, or NO_OFFSET */
    EVENT_BLOCK,   /* code ran from `id` bytes into the top function on: see enum block_value */
    EVENT_KINDS,
};

enum skip_reason {
    SKIP_BOOKKEEPING, /* the probe took a new block */
    SKIP_WAIT,        /* the probe waited for the recorder */
    SKIP_PAUSE,
    SKIP_GAP, /* data is missing here */
    SKIP_REASONS,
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

/* A sample with no detail is one sample, of weight 1. */
enum sample_value {
    SAMPLE_COUNT,
    SAMPLE_WEIGHT,    /* of all of them together, in the catalog's weight unit */
    SAMPLE_SPAN,      /* from a histogram: they lie somewhere in this many bytes from the offset */
    SAMPLE_SHARED,    /* not 0: the count is this function's part of a bin that others share */
    SAMPLE_DEVIATION, /* of their weights, as a standard deviation */
    SAMPLE_VALUES,
};

/* Instructions that follow each other in memory. Streams give blocks only when asked. */
enum block_value {
    BLOCK_SIZE, /* in bytes */
    BLOCK_RUNS, /* how many times each of them ran */
    BLOCK_VALUES,
};

/*
 * Of an event that pushes or pops, from a source that follows every instruction. Streams give them
 * only when asked.
 */
enum step_value {
    STEP_INSTRUCTIONS, /* that the thread has run so far */
    STEP_CALLER,       /* 1 + the function that holds the call; 0 if there was none */
    STEP_CALL_OFFSET,  /* in that function */
    STEP_VALUES,
};

#define NO_OFFSET UINT32_MAX

#define DETAIL_MOST_VALUES 4096
#define DETAIL_LONGEST_TEXT 4096

/* What only some events carry. A value that is absent reads as 0, so the lists can grow. */
struct detail {
    const char *text; /* or null */
    const uint64_t *values;
    size_t value_count;
};

struct event {
    uint64_t time;
    uint32_t id;
    uint16_t kind;
    uint16_t detail; /* 1 + an index in the batch's details, or 0 */
};

#define BATCH_CAPACITY 1024

/* Consecutive events of one thread. Valid only during the call that it is passed to. */
struct batch {
    uint32_t thread; /* an index in the catalog */
    bool ends_thread;
    uint64_t watermark; /* no later batch, of any thread, has an earlier event; 0 if unknown */
    const struct event *events;
    size_t count;
    const struct detail *details;
};

#define MOST_STACK_DEPTH (1U << 22)

static inline bool event_pushes(unsigned kind)
{
    return kind == EVENT_ENTER || kind == EVENT_PUSH;
}

static inline bool event_pops(unsigned kind)
{
    return kind == EVENT_LEAVE || kind == EVENT_UNWIND || kind == EVENT_POP;
}

/* How many probes ran in the time that ends at this event. */
static inline uint32_t event_probes(const struct event *event)
{
    return event->kind == EVENT_TICK ? event->id : event->kind <= EVENT_ENTER;
}

static inline const struct detail *event_detail(const struct batch *batch,
                                                const struct event *event)
{
    return event->detail ? &batch->details[event->detail - 1] : NULL;
}

static inline uint64_t detail_value(const struct detail *detail, size_t index)
{
    return detail && index < detail->value_count ? detail->values[index] : 0;
}

const char *event_kind_name(unsigned kind);
const char *skip_reason_name(unsigned reason);

#endif
