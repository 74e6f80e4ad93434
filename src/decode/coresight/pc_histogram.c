#include "decode/coresight/pc_histogram.h"

/* 16M of code, in 32M of counts. */
#define MOST_REGIONS 256

bool pc_histogram_add_region(struct pc_histogram *histogram, uint32_t region)
{
    if (histogram->used.count == MOST_REGIONS)
        return false;

    histogram->regions[region] = memory_zeroed(PC_HISTOGRAM_SLOTS_A_REGION, sizeof(uint32_t));
    vector_push(&histogram->used, region);
    return true;
}

void pc_histogram_empty(struct pc_histogram *histogram,
                        void (*take)(void *context, uint32_t pc, uint32_t count), void *context)
{
    vector_each(region, &histogram->used) {
        uint32_t *counts = histogram->regions[*region];

        for (uint32_t slot = 0; slot < PC_HISTOGRAM_SLOTS_A_REGION; slot++) {
            if (counts[slot])
                take(context, *region << SCANNER_REGION_BITS | 2 * slot, counts[slot]);
            counts[slot] = 0;
        }
    }
    histogram->count = 0;
}

void pc_histogram_free(struct pc_histogram *histogram)
{
    vector_each(region, &histogram->used)
        free(histogram->regions[*region]);
    vector_free(&histogram->used);
}
