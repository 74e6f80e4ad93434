/*
 * The vocabulary that every source speaks and every view hears.
 *
 * A track's events change its stack and move its clock. The time from one event to the next belongs
 * to the function on top of the stack, or to nobody if the stack is empty or the track is of
 * samples. Within a track, time never runs backwards and no event pops an empty stack.
 *
 * Sources that see no calls set the stack with PUSH and POP, and then say what they know of it with
 * SAMPLE or SUMMARY.
 */
#ifndef MODEL_EVENT_H
#define MODEL_EVENT_H

#include "model/detail.h"

#include <stdbool.h>

/* These numbers are stored in recordings. */
enum event_kind {
    EVENT_LEAVE,   /* the top function returns */
    EVENT_ENTER,   /* function `id` is called */
    EVENT_UNWIND,  /* the top function ends without returning: longjmp, a throw, exit */
    EVENT_PUSH,    /* function `id` is on the stack, though no call to it is seen here */
    EVENT_POP,     /* the top function goes out of sight, though its end is not seen here */
    EVENT_TICK,    /* time passes; `id` counts the probes that ran unseen in it */
    EVENT_SKIP,    /* the time since the last event is nobody's; `id` is an enum skip_reason */
    EVENT_MARK,    /* a label: a DETAIL_TEXT, or a DETAIL_VARIABLE */
    EVENT_SUMMARY, /* totals for the current stack: a DETAIL_SUMMARY */
    EVENT_SAMPLE,  /* the current stack was caught `id` bytes into its top function, or NO_OFFSET */
    EVENT_BLOCK,   /* code ran from `id` bytes into the top function on: a DETAIL_BLOCK */
    EVENT_STATE,   /* the time since the last event was spent in state `id`; see below */
    EVENT_KINDS,
};

enum skip_reason {
    SKIP_BOOKKEEPING, /* the probe took a new block */
    SKIP_WAIT,        /* the probe waited for the recorder */
    SKIP_PAUSE,
    SKIP_GAP,          /* data is missing here */
    SKIP_PREEMPTED,    /* the thread could have run, but the kernel ran another */
    SKIP_SWITCHED_OUT, /* another task ran, and nothing tells whether this one could have */
    SKIP_REASONS,
};

/*
 * A track of states starts with a TICK, and then accounts for every moment of its thread: with a
 * STATE at the end of each interval, or a SKIP where nothing is known. The stack is set before a
 * wait, at the time of the event before. It is not cleared for running, to which it does not apply.
 * A wait's STATE may have a DETAIL_WAIT. Its top frame is its system call, if it was in one.
 */
enum thread_activity {
    STATE_RUNNING,
    STATE_READY, /* it could have run, and had no processor */
    STATE_BLOCKED,
    STATES,
};

/* The only frame of a wait whose stack could not be had. */
#define STACK_UNKNOWN "[unknown]"

#define NO_OFFSET UINT32_MAX

struct event {
    uint64_t time;
    uint32_t id;
    uint16_t kind;
    uint16_t detail; /* 1 + an index in the batch's details, or 0 */
};

#define BATCH_CAPACITY 1024

/* Consecutive events of one track. Valid only during the call that it is passed to. */
struct batch {
    uint32_t track; /* an index in the catalog */
    bool ends_track;
    uint64_t watermark; /* no later batch, of any track, has an earlier event; 0 if unknown */
    const struct event *events;
    size_t count;
    const struct detail *details;
    const char *phase;      /* null, but in the copies that are made for `--by phase` */
    uint64_t own_watermark; /* where files are merged: the watermark among its own file's tracks */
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

/* Whether the time that ends at this event went to the recording itself. */
static inline bool event_skips_own_time(const struct event *event)
{
    return event->kind == EVENT_SKIP && (event->id == SKIP_BOOKKEEPING || event->id == SKIP_WAIT);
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

const char *event_kind_name(unsigned kind);
const char *state_name(unsigned state);
const char *skip_reason_name(unsigned reason);

#endif
