/*
 * A timer cannot interrupt code that has interrupts off, so its samples slide to where they come
 * back on. This finds those places: by their instructions, or by a known name and one hot address.
 */
#ifndef ANALYSIS_ANNOTATE_SKID_H
#define ANALYSIS_ANNOTATE_SKID_H

#include "analysis/annotate/hot_spots.h"
#include "analysis/tree/tree.h"
#include "symbols/image_cache.h"

enum skid_verdict {
    SKID_PROBABLE,
    SKID_CONFIRMED,
};

struct skid_finding {
    uint32_t function;
    enum skid_verdict verdict;
    uint64_t samples;
    uint64_t amount;               /* see hot_spot_amount() */
    VECTOR(struct hot_spot) spots; /* where those were taken */
};

struct skid {
    struct hot_spots spots; /* give its sink the batches */
    const struct catalog *catalog;
    struct image_cache *images;
    VECTOR(struct skid_finding) findings; /* largest amount first */
    uint64_t amount;                      /* of them all */
    bool has_guesses;                     /* some are only probable */
};

void skid_start(struct skid *skid, const struct catalog *catalog, struct image_cache *images);

/* After the last batch. */
void skid_finish(struct skid *skid);

/* Null if the function has none. */
const struct skid_finding *skid_of(const struct skid *skid, uint32_t function);

/* A caller, whose section with interrupts off ended in the function. */
struct skid_owner {
    uint32_t function;
    uint64_t samples;
    uint64_t amount;
};

struct skid_shares {
    uint64_t samples;
    VECTOR(struct skid_owner) owners; /* largest first; none unless stacks were really seen */
};

/* A finding's samples in the thread, its process or everything. The caller frees the owners. */
struct skid_shares skid_share_out(const struct skid *skid, const struct skid_finding *finding,
                                  enum grouping grouping, uint32_t thread);

const char *skid_verdict_name(enum skid_verdict verdict);
void skid_free(struct skid *skid);

#endif
