/* A sink that counts samples, and runs of blocks, by instruction and not by function. */
#ifndef ANALYSIS_ANNOTATE_HOT_SPOTS_H
#define ANALYSIS_ANNOTATE_HOT_SPOTS_H

#include "base/map.h"
#include "model/periods.h"
#include "model/stream.h"

#define HOT_SPOT_NO_CALLER UINT32_MAX

struct hot_spot {
    uint32_t function;
    uint32_t offset; /* or NO_OFFSET */
    uint32_t span;   /* at least 1 */
    uint32_t caller;
    uint32_t track;
    bool is_block;
    uint64_t samples; /* or runs */
    uint64_t weight;  /* of the samples */
};

/* What a spot counts for: its samples or runs, or their weight where periods differ. */
static inline uint64_t hot_spot_amount(const struct hot_spot *spot, const struct catalog *catalog)
{
    return periods_matter(catalog_type_of(catalog, spot->track)) ? spot->weight : spot->samples;
}

struct hot_spots {
    struct sink sink;

    /* Whether a function's samples are wanted; it is asked once for each. Null wants all. */
    bool (*is_wanted)(struct hot_spots *spots, uint32_t function);

    /* If it is set, samples in inlined code go to the function that it was inlined into. */
    const struct catalog *catalog;

    VECTOR(struct hot_spot) spots;
    struct map indexes;
    VECTOR(id_list) stacks;  /* by track */
    VECTOR(uint8_t) answers; /* by function */
};

/* Set `is_wanted` and `catalog` afterwards, if need be. */
void hot_spots_start(struct hot_spots *spots);

/* After the last batch: sorts by function, offset and caller. */
void hot_spots_finish(struct hot_spots *spots);

void hot_spots_free(struct hot_spots *spots);

#endif
