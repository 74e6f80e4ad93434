/* The listings of the functions that match a pattern. */
#ifndef ANALYSIS_ANNOTATE_LISTINGS_H
#define ANALYSIS_ANNOTATE_LISTINGS_H

#include "analysis/annotate/listing.h"
#include "analysis/tree/profile.h"

struct listings {
    struct hot_spots spots; /* give its sink the batches */
    struct catalog *catalog;
    const char *pattern;
    VECTOR(struct listing) all; /* largest total first */
};

void listings_start(struct listings *listings, struct catalog *catalog, const char *pattern);

/* After the last batch. Of several functions, those that cannot be shown are only a warning. */
bool listings_make(struct listings *listings, const struct profile *profile,
                   struct image_cache *images, struct error *error);

void listings_free(struct listings *listings);

#endif
