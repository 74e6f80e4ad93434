/*
 * The recorder's side of the region. The traced program can write anything anywhere in it, so
 * sizes and places come from our own geometry, and each word is read once.
 */
#ifndef CAPTURE_CALLS_REGION_H
#define CAPTURE_CALLS_REGION_H

#include "capture/calls/liveness.h"
#include "capture/calls/region_file.h"
#include "core/layout.h"

struct region {
    struct sonde_region *header;
    size_t size;
    struct sonde_geometry geometry;
    size_t open_blocks;  /* those that have memory behind them */
    size_t usual_blocks; /* how many a probe maps at first */
    bool lacks_space;    /* its file system had none for more */

    struct region_file file;
    size_t skew; /* from the start of the mapping to the header */
    struct liveness *liveness;
};

struct region_plan {
    struct region_place place;
    uint64_t buffer_size;
    enum sonde_clock clock;
    enum sonde_when_full when_full;
    bool is_paused;
    bool is_adaptive;
    bool has_short_queue; /* few blocks are free at a time, however many threads hold */
};

/* Free the region whether or not this succeeds. */
bool region_create(struct region *region, const struct region_plan *plan, struct error *error);
void region_free(struct region *region);

/* Whether what only the recorder writes is as it left it. */
bool region_is_intact(const struct region *region, uint64_t switches);

/* Backs up to `count` blocks with memory. Returns false if that is more than can be had. */
bool region_grow(struct region *region, size_t count);

static inline uint64_t region_load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline void region_store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static inline uint64_t *region_state(const struct region *region,
                                     const struct sonde_pool_geometry *pool, size_t index)
{
    return (uint64_t *)(void *)((char *)region->header + pool->states) + index;
}

static inline void *region_slot(const struct region *region, const struct sonde_pool_geometry *pool,
                                size_t index)
{
    return (char *)region->header + pool->slots + (index << pool->slot_shift);
}

/* Zeroes the first `used` bytes of a slot, and offers it to probes again. */
void region_free_slot(struct region *region, const struct sonde_pool_geometry *pool, size_t index,
                      size_t used);

#endif
