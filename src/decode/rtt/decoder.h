/* Turns the records of the firmware probe (see core/rtt_layout.h) into calls, tasks and phases. */
#ifndef DECODE_RTT_DECODER_H
#define DECODE_RTT_DECODER_H

#include "core/rtt_layout.h"
#include "decode/rtt/stacks.h"
#include "symbols/exclusion.h"
#include "symbols/symbolizer.h"

struct rtt_setup {
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    const struct image *image; /* or null */
    enum unit clock;
    uint64_t hertz; /* of that clock; if it is not 0, times are in nanoseconds */
    bool starts_paused;
    bool is_adaptive;
};

struct rtt_decoder {
    uint64_t bytes;
    uint64_t events; /* that came: enters, leaves and notes */
    bool is_damaged; /* nothing more is decoded until rtt_decoder_restart() */
    bool is_of_other_version;
    bool wants_snapshot; /* for the caller to clear */
    uint64_t ticks;

    /* The rest is private. */
    struct rtt_setup setup;
    struct exclusions exclusions;
    struct track_type *counts_type; /* or null */
    struct rtt_stacks stacks;
    struct task_tracks tasks;
    struct rtt_thread threads[SONDE_RTT_NO_ROOM + 1];
    VECTOR(struct phase) phases; /* that are open; one that began unseen has no name */
    struct map functions;        /* by address: 1 + the id */
    uint32_t counted[SONDE_RTT_MOST_COUNTERS]; /* addresses */

    uint64_t time;
    uint64_t states_time;     /* the tasks' states have been accounted for up to here */
    uint64_t time_of_no_task; /* in gaps that hid switches */
    uint32_t last_function;
    unsigned trials_left;
    unsigned trials_spoiled; /* the next ones */
    unsigned trials_timed;
    uint64_t trial_ticks;
    uint32_t cost;
};

struct rtt_decoder *rtt_decoder_create(const struct rtt_setup *setup);
void rtt_decoder_free(struct rtt_decoder *decoder);

/* Everything else comes between these two. The second returns false if the sink has failed. */
void rtt_decoder_begin(struct rtt_decoder *decoder, struct sink *sink);
bool rtt_decoder_end(struct rtt_decoder *decoder, struct error *error);

/* Takes whole records. */
void rtt_decoder_feed(struct rtt_decoder *decoder, struct bytes records);

void rtt_decoder_pause(struct rtt_decoder *decoder, bool is_paused);

/* What the probe still held when it was stopped. */
void rtt_decoder_take_calls(struct rtt_decoder *decoder, uint32_t address, uint64_t calls);
void rtt_decoder_take_last_loss(struct rtt_decoder *decoder, uint32_t events, uint32_t untold);

/* The probe is to start afresh, so all calls, tasks and phases end here. */
void rtt_decoder_restart(struct rtt_decoder *decoder);

/* Ends every track. */
void rtt_decoder_finish(struct rtt_decoder *decoder);

#endif
