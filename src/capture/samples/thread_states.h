/*
 * Turns switches and wake-ups into tracks of states. An interval is put on its track when it ends,
 * for only then is its waker known. Times are the records', and must not run backwards.
 */
#ifndef CAPTURE_SAMPLES_THREAD_STATES_H
#define CAPTURE_SAMPLES_THREAD_STATES_H

#include "decode/perf/sideband.h"
#include "model/batcher.h"

/* The thread was there before it could be watched. Its next event tells what it has been doing. */
#define STATE_NOT_SEEN STATES

/* Functions are innermost first, here and in a wake-up. */
struct wait_cause {
    id_list stack;
    unsigned flags; /* of enum wait_flag */
    uint64_t futex;
    char *file;
};

struct wake_up {
    uint32_t track; /* the waker's, or NO_TRACK */
    bool is_by_interrupt;
    id_list stack;
};

struct watched_thread {
    uint32_t pid;
    uint32_t tid;
    uint32_t track;
    unsigned state;
    uint64_t since;      /* the time of its track's last event */
    bool has_begun;      /* its track has one */
    bool is_waking;      /* it was woken while it still ran, and may yet leave the processor */
    uint64_t looked_at;  /* when /proc told of this state; 0 if it has not been asked */
    unsigned seen_state; /* what it told */
    struct wait_cause cause;
    char *next_file; /* for its next cause */
    struct wake_up wake_up;
    id_list shown; /* its track's stack */
};

/* Set the first three members, and leave the rest zero. */
struct thread_states {
    struct catalog *catalog;
    struct track_type *type;
    struct symbolizer *symbolizer;
    uint64_t origin; /* the time that is 0 on the tracks */
    struct sink *sink;

    struct map threads;   /* by thread id */
    struct map outsiders; /* 1 + the track of a waker that is not watched, or no longer */
    uint64_t running_time;
    uint64_t unreported_time; /* between two switches that cannot have followed each other */
    bool has_failed;
    struct batcher batcher;
};

static inline struct watched_thread *thread_states_find(const struct thread_states *states,
                                                        uint32_t tid)
{
    return map_get_pointer(&states->threads, tid);
}

/* Starts a thread's track, in a state. One that had its id ends. */
struct watched_thread *thread_states_begin(struct thread_states *states, const struct task *task,
                                           unsigned state, uint64_t time);
void thread_states_end(struct thread_states *states, uint32_t tid, uint64_t time);

/* It leaves the processor. Fill in its cause afterwards. */
void thread_states_leave(struct thread_states *states, struct watched_thread *thread,
                         bool is_blocking, uint64_t time);

/* Fill in its `wake_up` first. */
void thread_states_wake(struct thread_states *states, struct watched_thread *thread, uint64_t time);

void thread_states_run(struct thread_states *states, struct watched_thread *thread, uint64_t time);

/* The track that stands for a waker. */
uint32_t thread_states_track_of(struct thread_states *states, const struct thread *waker);

/* Ends the tracks of wakers that are not watched. One that wakes again gets a new track. */
void thread_states_forget_outsiders(struct thread_states *states);

/* Puts on the tracks, as far as they have got, the states that have lasted at least so long. */
void thread_states_catch_up(struct thread_states *states, uint64_t time, uint64_t shortest);

/* Nothing is known of any thread from its track's last event up to this time. */
void thread_states_skip(struct thread_states *states, enum skip_reason reason, uint64_t time);
void thread_states_skip_one(struct thread_states *states, struct watched_thread *thread,
                            enum skip_reason reason, uint64_t time);

/* Each track ends at its last event. */
void thread_states_end_all(struct thread_states *states);

/* Returns false if the sink has failed. */
bool thread_states_check(const struct thread_states *states, struct error *error);

void thread_states_free(struct thread_states *states);

#endif
