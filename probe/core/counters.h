/*
 * One thread's counts of the calls that an adaptive recording does not time. They lie in a block of
 * the region, so the recorder reads them as it likes, and a thread that is killed loses none.
 *
 * Counts have no time. So that they still fall in the right phase, a phase or a pause ends the
 * *stretch* for all threads, and each writes its totals among its events before it counts again.
 */
#ifndef SONDE_CORE_COUNTERS_H
#define SONDE_CORE_COUNTERS_H

#include "block.h"

struct sonde_counters {
    volatile uintptr_t mark;            /* minus the epoch of the thread's stretch; or 0 */
    volatile uint64_t *volatile totals; /* stays set, for a hook that a handler has interrupted */
    bool has_block;
    bool is_retired; /* the thread is exiting, and takes no other */
    uint8_t refusals;
    size_t index;
    uintptr_t unseen; /* calls that hooks have counted since the thread's last event */
};

/* Returns the counter of a site, or -1 if its hooks are to make events. */
SONDE_INLINE ptrdiff_t sonde_counters_find(const struct sonde_counting *counting, uint64_t key)
{
    size_t home = sonde_site_home(key);

    for (size_t step = 0; step < SONDE_LONGEST_SITE_SEARCH; step++) {
        uint64_t entry = counting->sites[(home + step) & counting->site_mask];
        size_t counter = (size_t)entry & SONDE_COUNTER_MASK;
        if (!entry)
            break;
        if (entry >> SONDE_COUNTER_BITS == key)
            return counter < counting->capacity ? (ptrdiff_t)counter : -1;
    }
    return -1;
}

/*
 * Whether the thread may count without more ado. The sum carries only if the epoch has not fallen
 * since the mark was made, and neither is zero. A fork zeroes the child's epoch.
 */
SONDE_INLINE bool sonde_counters_are_current(const struct sonde_counters *counters,
                                             const struct sonde_counting *counting)
{
    uintptr_t epoch = *counting->epoch;
    return epoch + counters->mark < epoch;
}

/* Comes before anything adds to a counter. */
SONDE_INLINE void sonde_counting_use(struct sonde_counting *counting, size_t counter)
{
    for (uintptr_t used; (used = counting->used) <= counter;)
        flag_swap(&counting->used, used, counter + 1);
}

/* In one step, as far as this thread's signal handlers can tell. */
SONDE_INLINE void sonde_counters_add(struct sonde_counters *counters,
                                     struct sonde_counting *counting, size_t counter)
{
    sonde_counting_use(counting, counter);
#if defined(__x86_64__)
    __asm__ volatile("incq %0" : "+m"(counters->totals[counter]));
#else
    flag_add((sonde_flag *)&counters->totals[counter], 1);
#endif
}

/* Forgets any block without giving it back. */
SONDE_INTERNAL void sonde_counters_reset(struct sonde_counters *counters);

/*
 * Ends the thread's stretch and begins another, taking a block if it has none and one is free.
 * Returns false if a record found no room.
 */
SONDE_INTERNAL bool sonde_counters_renew(struct sonde_counters *counters,
                                         struct sonde_writer *writer, uint64_t time);

/* Hands the block to the recorder. Any later calls of this thread's are events. */
SONDE_INTERNAL void sonde_counters_retire(struct sonde_counters *counters,
                                          const struct sonde_probe *probe);

#endif
