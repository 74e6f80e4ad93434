/*
 * A sink that turns events into spans of time, for timelines. Times are as measured.
 *
 * A sampled frame is taken to last from its first sample until the next sample that lacks it. If
 * that is long in coming, the thread was not running, and the frame ends after one period.
 */
#ifndef ANALYSIS_TIMELINE_SPANS_H
#define ANALYSIS_TIMELINE_SPANS_H

#include "model/stream.h"

/* The page's script knows these numbers. */
enum span_kind {
    SPAN_CALL,
    SPAN_RESULT, /* a call that has a result, such as a system call */
    SPAN_FAILURE,
    SPAN_INTERRUPT,
    SPAN_SAMPLED,

    /* These are no frames, and have neither function nor depth. */
    SPAN_MARK,
    SPAN_GAP,
    SPAN_PAUSE,
    SPAN_WAIT,
    SPAN_PREEMPTED,

    /* In the order of enum thread_activity. A thread's do not overlap. */
    SPAN_RUNNING,
    SPAN_READY,
    SPAN_BLOCKED,
    SPAN_KINDS,
};

/* Of a state. Each id has 1 added, and 0 is none. */
struct span_wait {
    uint32_t syscall;
    uint32_t function;   /* the innermost of the program's own */
    uint32_t waker;      /* a thread */
    bool is_waker_shown; /* it has a state at that moment */
    bool is_by_interrupt;
    bool is_preempted;
};

struct span {
    enum span_kind kind;
    uint32_t thread;
    uint32_t function;
    size_t depth; /* 0 for the outermost */
    uint64_t start;
    uint64_t end;

    bool is_timed;    /* both ends were seen, so it has a latency */
    uint64_t latency; /* its length less any skips; for an interrupt, by the chip's own clock */
    enum unit latency_unit;
    uint64_t overhead;    /* of a call with a result: the part of its latency that is one probe's */
    uint64_t interrupted; /* the part of that in handlers that it was interrupted by */
    bool has_number;      /* of an interrupt whose entry was seen */
    uint64_t number;
    uint64_t samples;   /* in it and its callees */
    uint64_t weight;    /* of those */
    uint64_t error;     /* of a failure */
    const char *text;   /* of a mark; valid during the call */
    size_t name_length; /* if not 0, the text starts with a variable, whose value is `number` */

    const struct detail *detail; /* of the event that begins or ends a frame, or null; likewise */

    struct span_wait wait;
    uint64_t futex;
    const char *file; /* or null; valid during the call */
};

/* A thread's frames come as they end, so callees come before their callers. */
typedef void span_taker(void *context, const struct span *span);

struct spans {
    struct sink sink;
    const struct catalog *catalog;
    span_taker *take;
    span_taker *begin; /* may be set, to hear of each frame as it starts, with no result or end */
    const struct track_type *only; /* may be set, to ignore the frames of other types */
    void *context;
    VECTOR(struct span_track) tracks;
    struct state_spans *states; /* null until there are some */
};

void spans_start(struct spans *spans, const struct catalog *catalog, span_taker *take,
                 void *context);

/* Ends the frames that are still open, and frees the rest. Harmless a second time. */
void spans_finish(struct spans *spans);

/* What a span that is no frame stands for, in a few words. */
const char *span_kind_label(enum span_kind kind);

#endif
