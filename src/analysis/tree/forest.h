/* The call trees that a profile is made from: one, or one for each kind of adaptive track. */
#ifndef ANALYSIS_TREE_FOREST_H
#define ANALYSIS_TREE_FOREST_H

#include "analysis/tree/profile.h"
#include "model/tee.h"

struct forest {
    struct catalog *catalog;
    const struct track_choice *choice;
    struct tree *trees[TRACK_KINDS]; /* null for the kinds that play no part */
};

/* Adds the trees to the tee. The stream must outlive the forest. */
void forest_start(struct forest *forest, const struct stream *stream, enum grouping grouping,
                  bool is_raw, struct tee *tee);

/* The trees must not change while the profile is in use. */
void forest_profile(const struct forest *forest, struct profile *profile);

void forest_free(struct forest *forest);

#endif
