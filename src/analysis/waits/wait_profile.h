/*
 * Where threads waited, for whom, and what those were doing meanwhile: a sink for tracks of states.
 *
 *     struct wait_profile *waits = wait_profile_create(stream->catalog, NULL);
 *     stream_drain(stream, &waits->intervals.sink, error);
 *     wait_profile_finish(waits);
 *     const struct wait_group *worst = wait_profile_worst(waits);
 *
 * views/report/waits.h puts a group into words. Memory grows with distinct stacks and threads.
 */
#ifndef ANALYSIS_WAITS_WAIT_PROFILE_H
#define ANALYSIS_WAITS_WAIT_PROFILE_H

#include "analysis/waits/chains.h"
#include "analysis/waits/intervals.h"

/* What a thread was waiting for, going by its stack. */
enum wait_reason {
    REASON_UNKNOWN,
    REASON_PROCESSOR,
    REASON_LOCK,
    REASON_DISK,
    REASON_OTHER,

    /* A thread that has nothing to do waits in one of these ways. */
    REASON_SLEEP,
    REASON_INPUT,
    REASON_CONDITION,
    REASON_SEMAPHORE, /* unless it turns out to serve as a lock */
    REASON_EVENTS,
    REASON_JOIN,
    REASONS,
};

struct wait_totals {
    uint64_t time;
    uint64_t count;
    uint64_t longest;
    uint64_t unfinished; /* of the count: they went on past the end of what was read */
};

struct waker {
    bool is_interrupt;
    uint32_t thread; /* 1 + its index in the catalog; 0 if unknown, or for an interrupt */
    uint32_t stack;
};

/* The waits of one family of threads, in one state, at one stack, for one thing. */
struct wait_group {
    enum thread_activity state; /* a group that is running is only ever a step of a chain */
    uint32_t family;
    uint32_t stack;
    uint64_t futex;   /* 0 if there is none, or too many to tell apart */
    const char *file; /* or null, likewise */
    bool is_uninterruptible;
    bool is_preempted;

    uint32_t first_thread;
    uint32_t thread_count;
    bool has_several_names;

    struct wait_totals totals;
    uint64_t whole_time; /* whatever was selected */
    uint64_t rival_time; /* of that, on a semaphore: ended by threads that wait for it too */

    enum wait_reason reason;

    /* Set by wait_profile_finish(). */
    bool is_idle;
    struct waker waker;        /* one of those that ended most of its time, with their stack */
    uint64_t waker_time;       /* how much that is */
    const char *waker_pattern; /* null unless their names differ */
};

/* A group's waits in one thread, that one waker ended. */
struct wait_row {
    uint32_t group;
    uint32_t thread;
    struct waker waker;
    struct wait_totals totals;
};

/* Threads whose names differ only in their numbers. A main thread is never with the others. */
struct thread_family {
    char *pattern; /* as in "worker-*" */
    bool is_main;
};

struct thread_times {
    uint32_t thread;
    uint64_t states[STATES];
    uint64_t idle;    /* of the blocked time */
    uint64_t unknown; /* in gaps and pauses */
};

/* Which waits count. The others still explain them, which they could not if they were filtered. */
struct wait_selection {
    const text_list *threads;
    const text_list *focus;
    uint64_t min_time;
};

struct wait_profile {
    struct state_intervals intervals; /* has the sink, the stacks and the names of files */
    const struct catalog *catalog;
    struct wait_selection selection;

    VECTOR(struct thread_family) families;
    VECTOR(struct wait_group) groups;
    struct wait_chains chains;

    /* In order once wait_profile_finish() has run: the longest in all first. */
    VECTOR(struct wait_row) rows;
    id_list ranking; /* the groups that have selected waits */
    VECTOR(struct thread_times) threads;

    struct wait_reader *reader; /* private; null once it has finished */
};

/* With no selection, all count. What a selection points to must outlive the result. */
struct wait_profile *wait_profile_create(const struct catalog *catalog,
                                         const struct wait_selection *selection);

/* After the last batch. */
void wait_profile_finish(struct wait_profile *waits);

/* The group with the most time that is not idle, or null. */
const struct wait_group *wait_profile_worst(const struct wait_profile *waits);

/* The running time of all threads, whichever were selected. */
uint64_t wait_profile_running(const struct wait_profile *waits);

/* A thread's name, or else its id. A group's is a pattern if its threads' names differ. */
const char *wait_profile_thread_name(const struct wait_profile *waits, uint32_t thread,
                                     struct spare_name *spare);
const char *wait_profile_group_name(const struct wait_profile *waits,
                                    const struct wait_group *group, struct spare_name *spare);

/* A stack's functions, outermost first. The caller frees the list. */
id_list wait_profile_stack(const struct wait_profile *waits, uint32_t stack);

void wait_profile_free(struct wait_profile *waits);

#endif
