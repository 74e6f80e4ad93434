/*
 * Chooses the functions that an adaptive recording only counts. It stands between the drain and its
 * sink, and marks a function in the catalog once its calls have proved both frequent and short.
 */
#ifndef CAPTURE_CALLS_SWITCHING_H
#define CAPTURE_CALLS_SWITCHING_H

#include "capture/calls/settings.h"
#include "capture/snapshot_trigger.h"

/* A time somewhere in which a call was abandoned. Counted calls do not show where. */
struct doubt {
    uint64_t time;
    uint32_t function;
};

/* Its sink takes one batch at a time. */
struct switching {
    struct sink sink;
    struct sink *output;
    struct catalog *catalog;
    const struct track_type *type;

    uint64_t short_time;
    uint64_t frequent_calls;
    const text_list *kept_timed;
    snapshot_condition_list watched; /* these stay timed too */

    VECTOR(struct call_tally) tallies; /* by function */
    VECTOR(struct open_calls) threads; /* by track */

    uint64_t whole_time; /* in timed calls */
    uint64_t doubtful_time;
    struct doubt worst_doubt;
};

void switching_start(struct switching *switching, struct catalog *catalog,
                     const struct calls_settings *settings);

/* The sink that passes everything on to this one. */
struct sink *switching_sink(struct switching *switching, struct sink *output);

/* Warns of abandoned calls, and of each --keep-timed that no function has matched. */
void switching_finish(const struct switching *switching);

void switching_free(struct switching *switching);

#endif
