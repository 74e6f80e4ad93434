/* Turns the words that one thread's probe wrote into events. */
#ifndef DECODE_CALLS_UNPACK_H
#define DECODE_CALLS_UNPACK_H

#include "base/yield_hook.h"
#include "decode/calls/counts.h"
#include "decode/calls/frames.h"
#include "decode/calls/pending_values.h"
#include "decode/calls/processes.h"
#include "decode/calls/trials.h"

/* Why events found no room. The cause is a pattern for MESSAGE(), and may show the folder. */
struct loss_reason {
    const char *code;
    const char *cause;
    const char *remedy;
    const char *folder;
};

#define UNPACK_BUFFER_WAS_FULL "buffer-full", "the probes' buffer was full"

/* What all threads share. */
struct unpack_context {
    struct processes processes;
    const struct yield_hook *yield_hook; /* may be null */
    struct counted_sites *counted;       /* null unless the recording is adaptive */
    struct counted_sites *probes_sites;  /* becomes `counted` if the probe switches; may be null */
    struct loss_reason loss;
    pthread_mutex_t lock;
    struct map forks; /* from a token to the frame_list that the child inherits */
    uint64_t waited;  /* nanoseconds that threads spent waiting for room */
    uint32_t inlined; /* if adaptive, 1 + a function whose probes ran inlined in another; or 0 */
    uint64_t now;     /* no record that is being read can be much later */
};

struct unpacker {
    struct unpack_context *context;
    struct process *process;

    bool has_started; /* it has an entry in the catalog */
    bool is_exiting;  /* only destructors, and the C library's last calls of free(), can follow */
    bool has_ended;
    bool has_cost;
    bool meets_excluded;
    bool has_switched_stacks;
    uint32_t id;
    uint32_t cost; /* of a probe, as its track has it */
    uint64_t tid;

    uint64_t time;       /* of the last event */
    uint32_t unseen;     /* probes that have run since then, and made no event here */
    uint64_t stall_seen; /* the latest reading of the counter that was checked for a stall */
    uint64_t base_ticks;
    uint64_t stack_base;
    struct frames frames;
    struct counts counts;
    struct trials trials;
    pending_value_list values;

    size_t next_switch; /* of the process's */
    bool in_pause;
    bool is_blind; /* it has noticed a pause, so its stack is out of date */
    VECTOR(struct phase) open_phases;
};

void unpack_context_start(struct unpack_context *context);
void unpack_context_free(struct unpack_context *context);

/*
 * Returns how many words it took: fewer than `count` if they end inside a record. `output` has
 * been begun, and its thread is set here.
 */
size_t unpack_words(struct unpacker *unpacker, const uint64_t *words, size_t count,
                    struct batcher *output);

/* Of a thread's first words. If it is not 0, the parent's have to be read first. */
uint64_t unpack_fork_token(const uint64_t *words, size_t count);

/* Notes that words were missing or made no sense. */
void unpack_note_damage(struct unpack_context *context);

void unpack_note_loss(struct unpack_context *context, uint64_t events);

/* For calls that fell in a stall of the software clock so long that it is a gap. */
void unpack_note_stall(struct diagnostics *diagnostics);

/* Charges the time up to `time` to the current stack, unless it was paused. */
void unpack_run_until(struct unpacker *unpacker, uint64_t time, struct batcher *output);

/* Closes its phases and frames: with EVENT_UNWIND if it has died, else with EVENT_POP. */
void unpack_end(struct unpacker *unpacker, unsigned kind, struct batcher *output);

void unpacker_free(struct unpacker *unpacker);

#endif
