/*
 * Unites the three trees of an adaptive recording. Say that main calls f, which is counted, and f
 * calls g, which is timed:
 *
 *     timed       main;g, and main;f;g from before f was switched
 *     counted     f
 *     sampled     main;f;g
 *
 * The united tree has the sampled paths and their time. Nothing says who called f, so its calls go
 * on [any path];f. Nor does anything say how many of g's came through f, so they go on main;[any
 * path];g. A timed function that was only seen straight under its timed caller has its calls on the
 * sampled path, if there is just one. So each call is on exactly one node, and a view that adds
 * nodes up needs to know none of this.
 *
 * With no samples, the tree is the timed one, and a counted function's time is its caller's.
 */
#ifndef ANALYSIS_TREE_ADAPTIVE_H
#define ANALYSIS_TREE_ADAPTIVE_H

#include "analysis/tree/profile.h"

/* In place of profile_compute(). `sampled` may be null. The profile keeps none of the trees. */
void adaptive_profile(struct profile *profile, struct catalog *catalog,
                      const struct adaptive_choice *choice, const struct tree *timed,
                      const struct tree *counted, const struct tree *sampled);

/* Warns of what an adaptive profile's times lack. Call it once, for the whole. */
void adaptive_check(const struct profile *profile);

#endif
