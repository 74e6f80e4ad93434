#include "analysis/tree/gate.h"

#include "analysis/stats/t_distribution.h"
#include "base/options.h"
#include "symbols/names.h"

#include <float.h>

/* Of several functions that one pattern matches, those with less of the time are too noisy. */
#define MINOR_SHARE 0.01

/* The normal distribution's 80th percentile: the runs that are needed decide four times in five. */
#define POWER_ALLOWANCE 0.84

/* An estimate that is nearer to the limit than this part of its margin is near it by luck. */
#define NEAREST_DISTANCE 0.125

/* What to ask for where there is no interval to go by. */
#define FIRST_GUESS_OF_RUNS 10

static bool is_on_counts(const struct gate *gate, const struct diff *diff)
{
    return gate->measure == GATE_ON_CALLS || changes_count_instructions(diff);
}

static bool includes_callees(const struct gate *gate)
{
    return gate->functions.count && gate->measure != GATE_ON_SELF && gate->measure != GATE_ON_CALLS;
}

static double percent_of(double amount, double base)
{
    return base > 0 ? 100 * amount / base : amount > 0 ? INFINITY : 0;
}

static struct interval bounds_of(const struct diff *diff, struct difference change)
{
    struct interval added = changes_bounds(change);

    if (isnan(change.margin))
        return added;
    if (!isnan(change.low))
        return (struct interval){100 * change.low, 100 * change.high};

    /* Fieller's interval has no bounds while the base cannot be told from nothing. */
    if (diff->is_paired && change.base > 0 && change.margin > 0)
        return (struct interval){-100, INFINITY};
    return (struct interval){percent_of(added.low, change.base),
                             percent_of(added.high, change.base)};
}

static double critical_value(const struct diff *diff, size_t runs, double risk)
{
    if (changes_evidence(diff) != EVIDENCE_RUNS)
        return t_distribution_limit(risk);
    return t_distribution_critical(diff->is_paired ? difference_freedom(runs) : 2 * runs - 2, risk);
}

/* If the change is what it seems, and the noise stays as it is. */
static uint64_t estimate_runs(const struct gate *gate, const struct diff *diff,
                              const struct gate_row *row, double risk)
{
    size_t runs = changes_runs(diff);
    double margin = (row->bounds.high - row->bounds.low) / 2;
    if (!isfinite(margin) || margin <= 0)
        return MAX(FIRST_GUESS_OF_RUNS, 2 * runs);

    double deviation = margin / critical_value(diff, runs, risk) * sqrt((double)runs);
    double distance = fmax(fabs(row->growth - gate->limit), NEAREST_DISTANCE * margin);
    size_t needed = runs + 1;

    while ((critical_value(diff, needed, risk) + POWER_ALLOWANCE) * deviation >
           distance * sqrt((double)needed))
        needed += 1 + needed / 10;
    return needed;
}

static enum gate_verdict verdict_of(const struct gate *gate, const struct diff *diff,
                                    const struct gate_row *row)
{
    /* One trace of each side has no interval, and scripts rely on its figure to fail the gate. */
    if (isnan(row->bounds.low))
        return row->growth > gate->limit && !gate->needs_evidence && !diff->is_paired
                   ? GATE_FAIL
                   : GATE_INCONCLUSIVE;

    if (row->bounds.low > gate->limit)
        return GATE_FAIL;
    return row->bounds.high <= gate->limit ? GATE_PASS : GATE_INCONCLUSIVE;
}

static struct gate_row judge_spreads(const struct gate *gate, const struct diff *diff,
                                     const char *name, const struct spread spreads[SIDES],
                                     double risk)
{
    bool is_count = is_on_counts(gate, diff);
    struct gate_row row = {name, changes_of(diff, spreads, is_count, risk)};

    if (is_count && changes_runs(diff) == 1 && !diff->is_paired)
        row.change.margin = 0;

    /* Trimming can also leave no margin, by dropping the runs that differ. */
    row.is_exact = is_count && row.change.margin == 0 &&
                   spread_is_constant(&spreads[SIDE_BASE], changes_runs(diff)) &&
                   spread_is_constant(&spreads[SIDE_TEST], changes_runs(diff));
    row.growth = percent_of(row.change.added, row.change.base);
    row.bounds =
        row.is_exact ? (struct interval){row.growth, row.growth} : bounds_of(diff, row.change);

    row.verdict = verdict_of(gate, diff, &row);
    if (row.verdict == GATE_INCONCLUSIVE && !isnan(gate->limit))
        row.runs_needed = estimate_runs(gate, diff, &row, risk);
    return row;
}

/* Returns false if some run has nothing else. Free the spread either way. */
static bool divide_by_rest(const struct diff_side *side, const struct spread *own,
                           struct spread *ratios)
{
    for (size_t run = 0; run < side->runs; run++) {
        struct observation whole = spread_run(&side->total, run);
        struct observation part = spread_run(own, run);
        double rest = whole.value - part.value;
        if (rest <= whole.value * FLT_EPSILON)
            return false;

        double ratio = part.value / rest;
        double of_rest = fmax(whole.sampling_variance - part.sampling_variance, 0);
        ratios->in_this_run = (struct observation){
            ratio, (part.sampling_variance + ratio * ratio * of_rest) / (rest * rest)};
        spread_end_run(ratios, run, true);
    }
    return true;
}

static const struct spread *spreads_of(const struct gate *gate, const struct diff_row *row)
{
    return row->spreads[gate->measure == GATE_ON_SELF    ? MEASURE_SELF
                        : gate->measure == GATE_ON_CALLS ? MEASURE_CALLS
                                                         : MEASURE_TOTAL];
}

/* Takes over the text. The first obstacle is the one that is told. */
static void obstruct(struct gate_outcome *outcome, char *obstacle)
{
    if (outcome->obstacle)
        free(obstacle);
    else
        outcome->obstacle = obstacle;
}

/* Returns false if the gate is on a ratio, and some run has nothing to divide by. */
static bool judge_amounts(const struct gate *gate, const struct diff *diff,
                          const struct spread amounts[SIDES], double risk, struct gate_row *row)
{
    struct spread ratios[SIDES] = {0};
    bool is_relative = gate->measure == GATE_ON_RELATIVE;
    bool ok = true;

    for (enum side_index side = 0; is_relative && side < SIDES; side++)
        ok = ok && divide_by_rest(&diff->sides[side], &amounts[side], &ratios[side]);
    if (ok)
        *row = judge_spreads(gate, diff, row->name, is_relative ? ratios : amounts, risk);

    spread_free(&ratios[SIDE_BASE]);
    spread_free(&ratios[SIDE_TEST]);
    return ok;
}

/* The part of a run that is in truncated stacks which do not show the function. */
static struct observation hidden_in(const struct diff *diff, const struct diff_row *row,
                                    enum side_index side, size_t run)
{
    struct observation all = spread_run(&diff->sides[side].truncated, run);
    struct observation own = spread_run(&row->spreads[MEASURE_TRUNCATED][side], run);

    return (struct observation){fmax(all.value - own.value, 0),
                                fmax(all.sampling_variance - own.sampling_variance, 0)};
}

/* The function's totals, if it is to blame for all the change in those stacks. Free them. */
static void add_hidden_change(const struct diff *diff, const struct diff_row *row,
                              struct spread totals[SIDES])
{
    size_t runs_before = diff->sides[SIDE_BASE].runs;
    double usual = 0;

    for (size_t run = 0; run < runs_before; run++)
        usual += hidden_in(diff, row, SIDE_BASE, run).value / (double)runs_before;

    for (enum side_index side = 0; side < SIDES; side++) {
        for (size_t run = 0; run < diff->sides[side].runs; run++) {
            struct observation seen = spread_run(&row->spreads[MEASURE_TOTAL][side], run);
            struct observation hidden = hidden_in(diff, row, side, run);

            totals[side].in_this_run =
                (struct observation){seen.value + hidden.value - usual,
                                     seen.sampling_variance + hidden.sampling_variance};
            spread_end_run(&totals[side], run, true);
        }
    }
}

/* In an adaptive recording, the probes supply a timed function's frame to every stack. */
static bool may_be_hidden(const struct diff *diff, const struct diff_row *row)
{
    const struct diff_side *sides = diff->sides;
    bool is_always_timed = changes_know_calls(diff, row) && !row->is_counted;

    return sides[SIDE_BASE].truncated.sum + sides[SIDE_TEST].truncated.sum > 0 && !is_always_timed;
}

/*
 * A truncated stack may be the function's work, though it does not show the function. So a pass has
 * to hold with the change in those stacks added. A failure stands unless they clearly shrank by
 * enough to explain it, as when the new build's stacks are whole more often.
 */
static void allow_for_truncation(const struct gate *gate, const struct diff *diff,
                                 const struct diff_row *row, double risk, struct gate_row *seen)
{
    struct spread totals[SIDES] = {0};
    struct gate_row other = {
        .growth = INFINITY, .bounds = {-100, INFINITY}, .verdict = GATE_INCONCLUSIVE};

    add_hidden_change(diff, row, totals);
    judge_amounts(gate, diff, totals, risk, &other);
    spread_free(&totals[SIDE_BASE]);
    spread_free(&totals[SIDE_TEST]);

    bool is_explained = other.growth <= gate->limit && other.bounds.high < seen->bounds.low;
    if (seen->verdict == GATE_FAIL && !is_explained)
        return;

    seen->bounds = (struct interval){fmin(seen->bounds.low, other.bounds.low),
                                     fmax(seen->bounds.high, other.bounds.high)};
    seen->runs_needed = MAX(seen->runs_needed, other.runs_needed);
    if (seen->verdict != GATE_INCONCLUSIVE && other.verdict != seen->verdict) {
        seen->verdict = GATE_INCONCLUSIVE;
        seen->is_blurred = true;
    }
}

static void judge_function(const struct gate *gate, const struct diff *diff,
                           const struct diff_row *row, double risk, struct gate_outcome *outcome)
{
    struct gate_row judged = {row->name};

    if (gate->measure == GATE_ON_CALLS && !changes_know_calls(diff, row)) {
        obstruct(outcome, text_format("the calls of %s were not counted: build with `sonde cc`, "
                                      "and record calls",
                                      row->name));
        return;
    }
    if (!judge_amounts(gate, diff, spreads_of(gate, row), risk, &judged)) {
        obstruct(outcome, text_format("a run has nothing outside %s to compare it with: use "
                                      "--measure total",
                                      row->name));
        return;
    }

    if (includes_callees(gate) && may_be_hidden(diff, row))
        allow_for_truncation(gate, diff, row, risk, &judged);
    vector_push(&outcome->rows, judged);
}

static bool is_minor(const struct gate *gate, const struct diff *diff, const struct diff_row *row)
{
    if (gate->measure == GATE_ON_CALLS)
        return !changes_know_calls(diff, row);

    double largest = 0;
    for (enum side_index side = 0; side < SIDES; side++)
        largest = fmax(largest, spreads_of(gate, row)[side].sum / diff->sides[side].total.sum);

    if (gate->measure == GATE_ON_RELATIVE && largest > 1 - MINOR_SHARE)
        return true;
    return largest < MINOR_SHARE && !changes_count_instructions(diff);
}

static bool is_seen_after(const struct diff_row *row)
{
    return row->spreads[MEASURE_TOTAL][SIDE_TEST].sum > 0 ||
           row->spreads[MEASURE_CALLS][SIDE_TEST].sum > 0;
}

static char *explain_no_match(const struct diff *diff, const char *pattern)
{
    struct suggestion suggestion = {.word = pattern};

    vector_each(row, &diff->rows)
        suggestion_consider(&suggestion, row->name);
    if (suggestion.best)
        return text_format("no function in either side matches '%s'; did you mean %s?", pattern,
                           suggestion.best);
    return text_format("no function in either side matches '%s': it may be misspelt, inlined, or "
                       "too brief to be sampled",
                       pattern);
}

static void choose_functions(const struct gate *gate, const struct diff *diff, const char *pattern,
                             id_list *chosen, struct gate_outcome *outcome)
{
    AUTO_FREE id_list matches = {0};
    bool has_major = false;
    bool is_after = false;

    vector_each(row, &diff->rows) {
        if (!name_matches(pattern, row->name))
            continue;

        vector_push(&matches, (uint32_t)(row - diff->rows.items));
        has_major |= !is_minor(gate, diff, row);
        is_after |= is_seen_after(row);
    }

    if (!matches.count)
        obstruct(outcome, explain_no_match(diff, pattern));
    else if (!is_after)
        obstruct(outcome, text_format("'%s' matches nothing in the side after: it may have been "
                                      "renamed or inlined",
                                      pattern));

    vector_each(index, &matches) {
        if (!(has_major && is_minor(gate, diff, &diff->rows.items[*index])) &&
            !id_list_has(chosen, *index))
            vector_push(chosen, *index);
    }
}

/* Null if the sides can be compared. */
static const char *general_obstacle(const struct gate *gate, const struct diff *diff)
{
    bool is_on_time = gate->measure != GATE_ON_CALLS;

    if (diff->sides[SIDE_BASE].incomplete_runs || diff->sides[SIDE_TEST].incomplete_runs)
        return "an incomplete recording, or a run that crashed, cannot pass --fail-above";
    if (is_on_time && changes_rates_differ(diff))
        return "counts of samples at different rates cannot pass --fail-above";
    if (is_on_time && changes_times_differ(diff))
        return "sampled and elapsed times together cannot pass --fail-above";
    if (includes_callees(gate) && changes_stacks_differ(diff))
        return "only some runs have stacks, so a function's total cannot pass --fail-above: use "
               "--measure self";
    if (is_on_time && diff->sides[SIDE_TEST].total.sum <= 0)
        return "there is nothing in the side after, so it cannot pass --fail-above";
    return NULL;
}

static int compare_rows(const void *left, const void *right)
{
    const struct gate_row *a = left;
    const struct gate_row *b = right;

    if (a->verdict != b->verdict)
        return COMPARE(b->verdict, a->verdict);
    if (a->is_blurred != b->is_blurred)
        return COMPARE(b->is_blurred, a->is_blurred);
    return a->growth != b->growth ? COMPARE(b->growth, a->growth) : strcmp(a->name, b->name);
}

struct gate_outcome gate_judge(const struct gate *gate, const struct diff *diff)
{
    struct gate_outcome outcome = {0};
    AUTO_FREE id_list chosen = {0};
    double risk = changes_risk(diff);

    if (!isnan(gate->limit))
        outcome.obstacle = text_copy(general_obstacle(gate, diff));
    vector_each(pattern, &gate->functions)
        choose_functions(gate, diff, *pattern, &chosen, &outcome);
    vector_each(index, &chosen)
        judge_function(gate, diff, &diff->rows.items[*index], risk / (double)chosen.count,
                       &outcome);

    if (!gate->functions.count) {
        struct spread totals[SIDES] = {diff->sides[SIDE_BASE].total, diff->sides[SIDE_TEST].total};
        vector_push(&outcome.rows, judge_spreads(gate, diff, NULL, totals, risk));
    }

    /* Its figures would seem to pass. */
    if (outcome.obstacle) {
        outcome.rows.count = 0;
        outcome.verdict = GATE_FAIL;
    }

    vector_sort(&outcome.rows, compare_rows);
    vector_each(row, &outcome.rows) {
        outcome.verdict = MAX(outcome.verdict, row->verdict);
        if (outcome.verdict == GATE_INCONCLUSIVE)
            outcome.runs_needed = MAX(outcome.runs_needed, row->runs_needed);
    }
    outcome.is_final = outcome.verdict != GATE_INCONCLUSIVE ||
                       (outcome.rows.items[0].is_blurred && !outcome.runs_needed);
    return outcome;
}

void gate_check_totals(const struct gate *gate, struct diff *diff)
{
    const struct diff_side *sides = diff->sides;
    if (!includes_callees(gate) || changes_stacks_differ(diff))
        return;

    if (sides[SIDE_BASE].flat_runs)
        diff_warn(diff,
                  MESSAGE("gate-without-stacks", "the runs have no stacks, so the gate sees only "
                                                 "each function's own code, and not what it calls"),
                  "record stacks, or name its callees with --function too");
    else if (sides[SIDE_BASE].estimated_runs || sides[SIDE_TEST].estimated_runs)
        diff_warn(diff,
                  MESSAGE("gate-on-estimates",
                          "totals are worked out from a call graph, so the gate can miss a change "
                          "in what a function calls, above all under mutual recursion"),
                  "--measure self, and a gate on the whole program, need no estimates");
}

void gate_outcome_free(struct gate_outcome *outcome)
{
    vector_free(&outcome->rows);
    free(outcome->obstacle);
}

double gate_margin(const struct gate_outcome *outcome)
{
    double widest = outcome->rows.count ? 0 : INFINITY;

    vector_each(row, &outcome->rows) {
        double margin = row->is_exact ? 0 : (row->bounds.high - row->bounds.low) / 2;
        widest = fmax(widest, isnan(margin) ? INFINITY : margin);
    }
    return widest;
}

const char *gate_verdict_name(enum gate_verdict verdict)
{
    static const char *const names[] = {"pass", "inconclusive", "fail"};

    return names[verdict];
}

const char *gate_measure_name(enum gate_measure measure)
{
    static const char *const names[] = {"total", "self", "relative", "calls", "instructions"};

    return names[measure];
}
