#include "sources/swo/tally.h"

#define SLOTS_A_REGION (1U << (SCANNER_REGION_BITS - 1))

/* 16M of code, in 32M of counts. */
#define MOST_REGIONS 256

size_t tally_add(struct tally *tally, const uint8_t *packets, size_t count)
{
    size_t added = 0;

    for (; added < count; added++) {
        uint32_t pc = itm_sampled_pc(packets + added * ITM_SAMPLE_SIZE);
        uint32_t **region = &tally->regions[pc >> SCANNER_REGION_BITS];

        if (UNLIKELY(!*region)) {
            if (tally->used.count == MOST_REGIONS)
                break;
            *region = memory_zeroed(SLOTS_A_REGION, sizeof(**region));
            vector_push(&tally->used, pc >> SCANNER_REGION_BITS);
        }
        (*region)[pc / 2 % SLOTS_A_REGION]++;
    }
    tally->count += added;
    return added;
}

void tally_empty(struct tally *tally, void (*take)(void *context, uint32_t pc, uint32_t count),
                 void *context)
{
    vector_each(region, &tally->used) {
        uint32_t *counts = tally->regions[*region];

        for (uint32_t slot = 0; slot < SLOTS_A_REGION; slot++) {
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
