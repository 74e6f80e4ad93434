/* Whether probes took so much of a trace that subtracting their cost cannot give true shares. */
#ifndef ANALYSIS_TREE_DISTORTION_H
#define ANALYSIS_TREE_DISTORTION_H

#include "analysis/tree/profile.h"

/* If so, puts a warning among the catalog's diagnostics. Withdraws any from an earlier call. */
void distortion_check(const struct profile *profile);

#endif
