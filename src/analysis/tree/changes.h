/* What changed between the sides of a diff, and whether that passes `--fail-above`. */
#ifndef ANALYSIS_TREE_CHANGES_H
#define ANALYSIS_TREE_CHANGES_H

#include "analysis/result.h"
#include "analysis/stats/wilson.h"
#include "analysis/tree/diff.h"

/* After the last run: warns of sides that do not compare. */
void changes_check_sides(struct diff *diff);

/* Whether any run is adaptive, and whether all have their time from samples. */
bool changes_are_adaptive(const struct diff *diff);
bool changes_are_sampled(const struct diff *diff);

/* Whether some runs have times from samples, and others from probes. */
bool changes_times_differ(const struct diff *diff);

enum evidence changes_evidence(const struct diff *diff);
struct difference changes_of_total(const struct diff *diff);

/* The 95% bounds on what was added, or NAN. */
struct interval changes_bounds(struct difference change);

/* "grew", "shrank" or "within noise"; null if there is no interval to judge by. */
const char *changes_verdict(struct difference change);

/* One row. */
struct result changes_query_total(const struct diff *diff);

/* A row for each function, largest change of self first. A limit of 0 is none. */
struct result changes_query(const struct diff *diff, uint64_t limit);

/* Why it fails a gate on the total's growth, in percent, for the caller to free; or null. */
char *changes_gate_failure(const struct diff *diff, double most_growth);

#endif
