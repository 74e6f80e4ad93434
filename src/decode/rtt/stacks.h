/*
 * The call stacks of one core's tasks, and their tracks. Handlers have a stack of their own, which
 * is shown on top of the task that runs, and so moves when a handler switches tasks. While nothing
 * is shown, stacks are still kept, and a track catches up with pushes and pops when it next shows.
 */
#ifndef DECODE_RTT_STACKS_H
#define DECODE_RTT_STACKS_H

#include "model/task_tracks.h"

/* A frame that has no events, as its function is excluded. */
#define RTT_HIDDEN UINT32_MAX
#define RTT_DEEPEST_STACK 4096

struct rtt_stack {
    id_list frames;
    size_t shown;  /* how many of them are on a track */
    size_t excess; /* frames past RTT_DEEPEST_STACK */
};

struct rtt_thread {
    struct rtt_stack stack;
    uint32_t track; /* or NO_TRACK */
    struct tracked_task *task;
    uint32_t counts_track; /* plus 1; or 0 */

    size_t owed_pops;
    uint64_t time;
    bool has_begun;
};

struct rtt_stacks {
    struct batcher output; /* begin it before anything is told, and finish it after */
    struct rtt_thread *running;
    struct rtt_stack handlers;
    bool is_paused;
    bool is_in_gap;
};

/* Accounts for the running thread's time so far. Call it before a pause or a gap starts or ends. */
void rtt_stacks_advance(struct rtt_stacks *stacks, uint64_t time);

void rtt_stacks_enter(struct rtt_stacks *stacks, uint32_t function, bool is_handler, uint64_t time);
void rtt_stacks_leave(struct rtt_stacks *stacks, uint64_t time);
void rtt_stacks_mark(struct rtt_stacks *stacks, const char *text, uint64_t time);
void rtt_stacks_switch(struct rtt_stacks *stacks, struct rtt_thread *thread, uint64_t time);

/* After a gap: frames have ended unseen, and others have begun. A null thread means the handlers.
 */
void rtt_stacks_mend(struct rtt_stacks *stacks, struct rtt_thread *thread, uint64_t returned,
                     uint64_t entered, uint32_t unknown);

/* Empties a thread's stack and track. */
void rtt_stacks_clear(struct rtt_stacks *stacks, struct rtt_thread *thread);

/* Makes `output` that of a track. */
struct batcher *rtt_stacks_output(struct rtt_stacks *stacks, uint32_t track);

#endif
