/*
 * One traced process's private view of the region.
 *
 * Whoever owns the region may rewrite it at any moment. So every address that the probe stores
 * to is computed from this structure, and what it loads from the region is only ever data or a
 * yes or no. Nothing in probe/core calls outside it, except through a port's functions here.
 */
#ifndef SONDE_CORE_PROBE_H
#define SONDE_CORE_PROBE_H

#include "shared.h"

/* What a hook's fast path may do. */
enum sonde_mode {
    SONDE_MODE_WIPED, /* by fork: the blocks that threads point at are the parent's */
    SONDE_MODE_SLOW,  /* paused, closed, adaptive, or on a clock that only C can read */
    SONDE_MODE_COUNTER,
    SONDE_MODE_CPU_CLOCK,
};

/* All that a fast path needs of its process. */
struct sonde_gate {
    volatile uint32_t mode;
    const volatile uint64_t *counter;
};

struct sonde_pool {
    volatile uint64_t *states;
    char *slots;
    volatile size_t count; /* that this process can reach */
    unsigned slot_shift;
};

enum sonde_goal {
    SONDE_GOAL_BLOCK,
    SONDE_GOAL_NOTICE,
    SONDE_GOAL_READ, /* the recorder has freed the notice at `index` */
};

struct sonde_wait {
    enum sonde_goal goal;
    ptrdiff_t index;  /* of the slot that was claimed, or -1 */
    bool is_hopeless; /* the last wait was in vain, and there has been no room since */
};

struct sonde_port {
    /* Reads SONDE_CLOCK_MONOTONIC or SONDE_CLOCK_PORT. */
    uint64_t (*read_clock)(void);
    /* Returns an address's code, announcing its module if that is new. */
    uint64_t (*locate)(uintptr_t address);
    /* Tries for the goal for a bounded time, and returns whether it was reached. */
    bool (*wait)(struct sonde_wait *wait);
    /* Where a block is mapped. Null if they all follow the header. */
    void *(*block_at)(size_t index);
    /* Lends this thread `size` bytes until it exits, or returns null. May be null. */
    void *(*borrow)(size_t size);
};

/* What the threads of an adaptive recording share. See counters.h. */
struct sonde_counting {
    const volatile uint64_t *sites; /* the site table; null if the recording is not adaptive */
    size_t site_mask;
    size_t capacity; /* of a block of counters */
    sonde_flag used; /* no counter from this one on has been met */

    sonde_flag *epoch; /* the port's memory, set before attaching; it falls as each stretch ends */
    sonde_flag stretches;
    uint64_t costs[2]; /* of an exact hook that only counts, and of a loose one */
};

struct sonde_probe {
    struct sonde_gate *gate; /* the port's memory, set before attaching */
    uint32_t clock;
    const volatile uint64_t *counter;

    volatile struct sonde_region *region;
    struct sonde_pool notices;
    struct sonde_pool blocks;
    const struct sonde_port *port;
    struct sonde_counting counting;

    uintptr_t key;
    sonde_flag notice_count;
    volatile uintptr_t switches_seen;
    volatile bool paused;
    volatile bool closed;
};

/* Returns false, having written nothing, unless the memory is a region that is recording. */
SONDE_INTERNAL bool sonde_probe_attach(struct sonde_probe *probe, void *memory, size_t size,
                                       const struct sonde_port *port);

SONDE_INTERNAL void sonde_probe_use_clock(struct sonde_probe *probe, enum sonde_clock clock);

/*
 * Takes a new key and introduces the process; fills in the notice's machine, clock and pause.
 * Returns as sonde_probe_notify() does.
 */
SONDE_INTERNAL ptrdiff_t sonde_probe_announce(struct sonde_probe *probe,
                                              struct sonde_process_notice *process);

SONDE_INTERNAL uintptr_t sonde_probe_new_key(struct sonde_probe *probe);

/*
 * Posts a notice of `count` words and then a text, which may be null and is cut to fit. Returns its
 * slot, or -1 if there was no room.
 */
SONDE_INTERNAL ptrdiff_t sonde_probe_notify(struct sonde_probe *probe, enum sonde_notice_type type,
                                            const uint64_t *words, size_t count, const char *text);

/* Waits until the recorder has read the notice in a slot, which may be -1. False if it has not. */
SONDE_INTERNAL bool sonde_probe_await(struct sonde_probe *probe, ptrdiff_t slot);

/* One try for the goal; and whether it is right to wait for another. */
SONDE_INTERNAL bool sonde_probe_try(struct sonde_probe *probe, struct sonde_wait *wait);
SONDE_INTERNAL bool sonde_probe_may_wait(struct sonde_probe *probe, const struct sonde_wait *wait);

SONDE_INTERNAL void sonde_probe_note_trouble(struct sonde_probe *probe, enum sonde_trouble trouble);

/* Records nothing more. */
SONDE_INTERNAL void sonde_probe_close(struct sonde_probe *probe);

/* Pauses or resumes this process, until it or the recorder says otherwise. */
SONDE_INTERNAL void sonde_probe_pause(struct sonde_probe *probe, bool paused);

/* Has every thread report its counters before it counts another call. */
SONDE_INTERNAL void sonde_probe_end_stretch(struct sonde_probe *probe);

/* Adopts the recorder's latest pause, resume or close. */
SONDE_INTERNAL void sonde_probe_follow(struct sonde_probe *probe);

SONDE_INLINE void *sonde_pool_slot(const struct sonde_pool *pool, size_t index)
{
    return pool->slots + (index << pool->slot_shift);
}

SONDE_INLINE volatile struct sonde_block *sonde_probe_block(const struct sonde_probe *probe,
                                                            size_t index)
{
    return probe->port->block_at ? probe->port->block_at(index)
                                 : sonde_pool_slot(&probe->blocks, index);
}

/* Returns false, for good, once the recorder has closed the region or died. */
SONDE_INTERNAL bool sonde_probe_is_wanted(struct sonde_probe *probe);

/* Copies a text into at most `limit` words, padded with zeros. Returns the words used. */
SONDE_INTERNAL size_t sonde_pack_text(volatile uint64_t *words, size_t limit, const char *text);

SONDE_INLINE bool sonde_probe_is_recording(struct sonde_probe *probe)
{
    if (shared_load(&probe->region->switches) != probe->switches_seen)
        sonde_probe_follow(probe);
    return !probe->paused && !probe->closed;
}

#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__)
#define SONDE_HAS_CPU_CLOCK 1
#else
#define SONDE_HAS_CPU_CLOCK 0
#endif

SONDE_INLINE uint64_t sonde_probe_now(const struct sonde_probe *probe)
{
#if defined(__x86_64__) || defined(__i386__)
    if (probe->clock == SONDE_CLOCK_CPU)
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    if (probe->clock == SONDE_CLOCK_CPU) {
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
#endif
    if (probe->clock != SONDE_CLOCK_COUNTER)
        return probe->port->read_clock();

    /* In two halves, a read that meets a carry is wrong, and the one after it is not. */
    uint64_t ticks = *probe->counter;
    if (SONDE_NARROW && (*probe->counter ^ ticks) >> 32)
        ticks = *probe->counter;
    return ticks;
}

#endif
