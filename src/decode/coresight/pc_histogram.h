/* Counts samples by address, as fast as memory allows: an array for each region that has any. */
#ifndef DECODE_CORESIGHT_PC_HISTOGRAM_H
#define DECODE_CORESIGHT_PC_HISTOGRAM_H

#include "decode/coresight/itm/scanner.h"

/* All zero is an empty one. Empty it before it holds 2^32 samples. */
struct pc_histogram {
    uint64_t count; /* for the caller of pc_histogram_add() to keep up, a run at a time */
    id_list used;   /* the regions that have an array */
    uint32_t *regions[1U << (32 - SCANNER_REGION_BITS)];
};

#define PC_HISTOGRAM_SLOTS_A_REGION (1U << (SCANNER_REGION_BITS - 1))

/* Returns false if there are too many. */
bool pc_histogram_add_region(struct pc_histogram *histogram, uint32_t region);

/* Returns false, counting nothing, if the samples lie in too many regions. */
static inline bool pc_histogram_add(struct pc_histogram *histogram, uint32_t pc)
{
    uint32_t region = pc >> SCANNER_REGION_BITS;
    if (UNLIKELY(!histogram->regions[region]) && !pc_histogram_add_region(histogram, region))
        return false;

    histogram->regions[region][pc / 2 % PC_HISTOGRAM_SLOTS_A_REGION]++;

    return true;
}

/* Calls `take` for each address that has samples, and forgets them. */
void pc_histogram_empty(struct pc_histogram *histogram,
                        void (*take)(void *context, uint32_t pc, uint32_t count), void *context);

void pc_histogram_free(struct pc_histogram *histogram);

#endif
