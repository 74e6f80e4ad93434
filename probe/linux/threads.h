/*
 * Each Linux thread's state. It is all in thread-local storage, so a thread starts with no system
 * call and no memory of ours, and its state lasts for as long as it can run any code at all.
 */
#ifndef SONDE_LINUX_THREADS_H
#define SONDE_LINUX_THREADS_H

#include "../core/thread.h"
#include "system.h"

/* Every thread of every descendant gives up this much of its stack, so more is borrowed. */
#define OWN_SHADOW_FRAMES 24
#define OWN_BACKLOG_EVENTS 12

struct linux_thread {
    struct sonde_thread core;

    enum sonde_answer known_answer; /* whether it has a filter, if there is no need to ask */
    bool is_starting;
    bool is_forking;
    bool has_borrowed;
    bool has_put_off_exit;
    bool is_exiting;
    int exiting_depth;      /* calls that are open since then */
    unsigned unshared_hits; /* see stubs.c */

    struct sonde_frame shadow[OWN_SHADOW_FRAMES];
    struct sonde_deferred backlog[OWN_BACKLOG_EVENTS];
};

extern SONDE_HIDDEN SONDE_THREAD_LOCAL struct linux_thread sonde_self;

/* False before the thread has started, and in a child of fork until it has started again. */
SONDE_INLINE bool sonde_threads_is_live(void)
{
    const struct sonde_gate *gate = sonde_self.core.gate;
    return gate && gate->mode != SONDE_MODE_WIPED;
}

/* Once, inside the C library's guard. Returns the offset of sonde_self from the thread pointer. */
SONDE_INTERNAL intptr_t sonde_threads_prepare(void);

/* Starts this thread's stream, afresh if it has one. It is live from then on. */
SONDE_INTERNAL void sonde_threads_start(void);

/* Finds this thread's id, and has it say when it exits. Before its first event. */
SONDE_INTERNAL void sonde_threads_identify(bool is_id_stale);

/* This thread's id if the recorder knows it by that, or else 0. */
SONDE_INTERNAL uint32_t sonde_threads_public_id(void);

/* Follows an event of a thread that is exiting. A counted function's return makes none. */
SONDE_INTERNAL void sonde_threads_after_late_event(unsigned kind, bool is_counted);

/* The port's borrow(). */
SONDE_INTERNAL void *sonde_threads_borrow(size_t size);

#endif
