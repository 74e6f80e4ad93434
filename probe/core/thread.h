/*
 * One traced thread. These functions belong to that thread and to its signal or interrupt
 * handlers, which may interrupt them at any instruction.
 */
#ifndef SONDE_CORE_THREAD_H
#define SONDE_CORE_THREAD_H

#include "counters.h"
#include "shadow.h"

struct sonde_deferred {
    struct sonde_frame frame;
    uint64_t time;
};

#define SONDE_BORROWED_EVENTS 16384

/* Events of handlers that interrupted the probe, held until the probe is done. */
struct sonde_backlog {
    struct sonde_deferred *events; /* the port's memory */
    size_t capacity;
    sonde_flag overflow; /* borrowed room for more; events beyond that are lost and counted */
    size_t written;
    sonde_flag count;
};

/* Why events are going to the shadow. */
enum sonde_blindness {
    SONDE_SEEING,
    SONDE_BLIND_PAUSED,
    SONDE_BLIND_FULL,
};

struct sonde_thread {
    struct sonde_writer writer;
    const struct sonde_gate *gate;   /* the probe's, when this thread started */
    volatile uint64_t *restart_word; /* the kernel's rseq_cs field, or null */
    volatile uintptr_t busy; /* the stack position of the call that is inside the probe, or 0 */
    bool has_fast_path;

    uintptr_t handler_line; /* a call from above this is a handler's, wherever `busy` is */
    struct sonde_backlog backlog;

    enum sonde_blindness blindness;
    struct sonde_shadow shadow;
    uintptr_t lost;
    uintptr_t lost_published;

    struct sonde_counters counters;
};

/* The port sets the identity, the handler line, the shadow's memory and the backlog's, and zeroes
 * the rest first. This leaves `busy` as it is. */
SONDE_INTERNAL void sonde_thread_start(struct sonde_thread *thread, struct sonde_probe *probe);

/* Records an enter or a leave. `code` is the address's code, or 0 to have the port locate it. */
SONDE_INTERNAL void sonde_thread_event(struct sonde_thread *thread, unsigned kind, uint64_t code,
                                       uintptr_t address, uintptr_t position);

/* The slow part of sonde_thread_count(). Returns whether the thread has counters. */
SONDE_INTERNAL bool sonde_thread_renew_counters(struct sonde_thread *thread, uintptr_t position);

/* For the enter hook of a site that has a counter. If this returns false, it makes its event. */
SONDE_INLINE bool sonde_thread_count(struct sonde_thread *thread, size_t counter,
                                     uintptr_t position)
{
    struct sonde_counting *counting = &thread->writer.probe->counting;
    if (!sonde_counters_are_current(&thread->counters, counting) &&
        !sonde_thread_renew_counters(thread, position))
        return false;

    sonde_counters_add(&thread->counters, counting, counter);
    thread->counters.unseen++;
    return true;
}

/* Frees the thread if a call at this position shows that a handler left the probe by longjmp. */
SONDE_INTERNAL void sonde_thread_reclaim(struct sonde_thread *thread, uintptr_t position);

/* For any hook of an adaptive recording, by its site's key. Returns as sonde_thread_count(). */
SONDE_INLINE bool sonde_thread_count_site(struct sonde_thread *thread, unsigned kind, uint64_t key,
                                          uintptr_t position)
{
    ptrdiff_t counter = sonde_counters_find(&thread->writer.probe->counting, key);

    if (counter < 0)
        return false;
    if (!(kind & SONDE_KIND_IS_LEAVE))
        return sonde_thread_count(thread, (size_t)counter, position);

    /* A leave hook can lie higher than any enter hook, and so be the only one that can tell. */
    if (thread->busy)
        sonde_thread_reclaim(thread, position);
    return true;
}

/* Writes a record, also during a pause. */
SONDE_INTERNAL void sonde_thread_record(struct sonde_thread *thread, enum sonde_record type,
                                        const uint64_t *fields, size_t count);

/* Carries out a request of <sonde/probe.h>. */
SONDE_INTERNAL void sonde_thread_request(struct sonde_thread *thread, int request,
                                         const void *argument, size_t size);

/* If events have been dropped and there is room again, says how many and rebuilds the stack. */
SONDE_INTERNAL void sonde_thread_catch_up(struct sonde_thread *thread);

/* Writes out whatever is held back, when no interrupted probe call will ever continue. */
SONDE_INTERNAL void sonde_thread_settle(struct sonde_thread *thread);

/* Writes out what handlers left while `busy` was set by someone else, who has cleared it. */
SONDE_INTERNAL void sonde_thread_flush(struct sonde_thread *thread);

/* Gives the thread's block back. Its next event takes another. */
SONDE_INTERNAL void sonde_thread_yield_block(struct sonde_thread *thread);

/* Ends the thread's stream and gives its blocks back. */
SONDE_INTERNAL void sonde_thread_finish(struct sonde_thread *thread);

#endif
