/*
 * The longest calls of some functions. One pass finds them. A second, over the same stream, lays
 * their threads' states over them. So memory grows only with the calls that are kept.
 */
#ifndef ANALYSIS_TIMELINE_SLOWEST_H
#define ANALYSIS_TIMELINE_SLOWEST_H

#include "model/stream.h"

/* All of one function's calls that a slow call made itself. */
struct slow_callee {
    uint32_t function;
    uint64_t calls;
    uint64_t time;
};

struct slow_call {
    uint32_t function;
    uint32_t track;
    uint64_t start;
    uint64_t end;
    uint64_t duration; /* less the recording's own time, and the probes' cost unless it is raw */
    bool has_start;    /* it was seen to begin */
    unsigned ending;   /* the kind of the event that ended it */

    struct detail *arguments;           /* or null */
    struct detail *result;              /* a DETAIL_RETURNED, a DETAIL_RESULT or null */
    id_list callers;                    /* outermost first */
    VECTOR(struct slow_callee) callees; /* the longest first */

    uint64_t unrecorded; /* in gaps and pauses */
    uint64_t waited;     /* for the recorder, which is no part of the duration */
    uint64_t preempted;
    uint64_t blocked;
    bool knows_preempted;
    bool knows_blocked;

    uint32_t state_track; /* or NO_TRACK */
    uint64_t states[STATES];
};

struct slowest {
    struct sink calls_sink;
    struct sink states_sink;
    const struct catalog *catalog; /* the pass's own */
    const char *pattern;
    uint64_t limit; /* or 0 */
    bool is_raw;

    VECTOR(struct slow_call) calls; /* the longest first, after slowest_end_calls() */
    uint64_t count;                 /* of all that matched */
    uint64_t sum;
    size_t function_count;  /* in the first pass's catalog */
    uint64_t shortest_kept; /* once there are too many */

    struct map cut_calls;    /* by thread and function: calls that may go on in a later part */
    VECTOR(uint8_t) matches; /* by function: 1 + whether it does */
    VECTOR(uint8_t) kinds;   /* by function: 1 + the kind of the track whose calls of it count */
    VECTOR(struct slow_track) tracks;
    VECTOR(struct slow_states) states;
};

void slowest_start(struct slowest *slowest, const struct catalog *catalog, const char *pattern,
                   uint64_t limit, bool is_raw);

/* After the first pass. */
void slowest_end_calls(struct slowest *slowest);

/* After the second, if the recording has states. */
void slowest_end_states(struct slowest *slowest);

/* The part of its duration that is in no callee. */
uint64_t slow_call_self(const struct slow_call *call);

static inline bool slow_call_is_whole(const struct slow_call *call)
{
    return call->has_start && call->ending != EVENT_POP;
}

void slowest_free(struct slowest *slowest);

#endif
