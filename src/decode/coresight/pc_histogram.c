#include "decode/coresight/pc_histogram.h"

/* 16M of code, in 32M of counts. */
#define MOST_REGIONS 256

bool tally_add_region(struct tally *tally, uint32_t region)
{
    if (tally->used.count == MOST_REGIONS)
        return false;

    tally->regions[region] = memory_zeroed(TALLY_SLOTS_A_REGION, sizeof(uint32_t));
    vector_push(&tally->used, region);
    return true;
}

void tally_empty(struct tally *tally, void (*take)(void *context, uint32_t pc, uint32_t count),
                 void *context)
{
    vector_each(region, &tally->used) {
        uint32_t *counts = tally->regions[*region];

        for (uint32_t slot = 0; slot < TALLY_SLOTS_A_REGION; slot++) {
            if (counts[slot])
                take(context, *region << SCANNER_REGION_BITS | 2 * slot, counts[slot]);
            counts[slot] = 0;
        }
    }
    tally->count = 0;
}

void tally_free(struct tally *tally)
{
    vector_each(region, &tally->used)
        free(tally->regions[*region]);
    vector_free(&tally->used);
}
