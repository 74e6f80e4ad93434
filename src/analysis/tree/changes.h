/* What changed between the sides of a diff, and how sure that is. */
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

/* Whether the sides' samples stand for such different amounts that their counts do not compare. */
bool changes_rates_differ(const struct diff *diff);

/* Whether some runs have stacks and others have none, so that functions' totals do not compare. */
bool changes_stacks_differ(const struct diff *diff);

/* Whether every run knows how often the function was called. */
bool changes_know_calls(const struct diff *diff, const struct diff_row *row);

/* Whether the figures are instructions that were counted, and not sampled. */
bool changes_count_instructions(const struct diff *diff);

/* The runs of the side that has fewer. If runs are paired, only so many are compared. */
size_t changes_runs(const struct diff *diff);

/* The runs of one side that its figures come from. A run that lost its partner is not one. */
size_t changes_runs_of(const struct diff *diff, enum side_index side);

/* That the total's interval, or a gate's, misses the truth. */
double changes_risk(const struct diff *diff);

enum evidence changes_evidence(const struct diff *diff);

/* The change of one figure. `is_count` is for calls and counted instructions, which can be exact.
 */
struct difference changes_of(const struct diff *diff, const struct spread spreads[SIDES],
                             bool is_count, double risk);
struct difference changes_of_total(const struct diff *diff);

/* The bounds on what was added, or NAN. */
struct interval changes_bounds(struct difference change);

/* "grew", "shrank" or "within noise"; null if there is no interval to judge by. */
const char *changes_verdict(struct difference change);

/* One row. */
struct result changes_query_total(const struct diff *diff);

/*
 * A row for each function, largest change of self first. A limit of 0 is none. The verdicts share
 * the risk among all functions, so a long table has no more false alarms than a short one.
 */
struct result changes_query(const struct diff *diff, uint64_t limit);

#endif
