#include "analysis/tree/changes.h"

#define RATE_TOLERANCE 1.1

bool changes_rates_differ(const struct diff *diff)
{
    const struct diff_side *before = &diff->sides[SIDE_BASE];
    const struct diff_side *after = &diff->sides[SIDE_TEST];
    double ours = before->weight * after->samples;
    double theirs = after->weight * before->samples;

    return diff->unit == UNIT_SAMPLES &&
           (ours > theirs * RATE_TOLERANCE || theirs > ours * RATE_TOLERANCE);
}

static size_t count_sampled_runs(const struct diff *diff)
{
    return diff->sides[SIDE_BASE].sampled_runs + diff->sides[SIDE_TEST].sampled_runs;
}

/* Adaptive recordings of calls have their time from samples, where there are any. */
bool changes_times_differ(const struct diff *diff)
{
    return changes_are_adaptive(diff) && count_sampled_runs(diff) && !changes_are_sampled(diff);
}

bool changes_stacks_differ(const struct diff *diff)
{
    size_t flat = diff->sides[SIDE_BASE].flat_runs + diff->sides[SIDE_TEST].flat_runs;

    return flat && flat < diff->sides[SIDE_BASE].runs + diff->sides[SIDE_TEST].runs;
}

static void check_counted(struct diff *diff)
{
    size_t count = 0;

    vector_each(row, &diff->rows)
        count += row->is_counted && row->is_timed;
    if (count && changes_are_adaptive(diff) && !count_sampled_runs(diff))
        diff_warn(diff,
                  MESSAGE("counted-differ",
                          "{count} function{} timed in some runs and only counted in others, "
                          "which moves self time to the caller",
                          count, count == 1 ? " was" : "s were"),
                  "compare the callers' totals");
}

bool changes_are_adaptive(const struct diff *diff)
{
    return diff->sides[SIDE_BASE].adaptive_runs || diff->sides[SIDE_TEST].adaptive_runs;
}

bool changes_are_sampled(const struct diff *diff)
{
    return count_sampled_runs(diff) == diff->sides[SIDE_BASE].runs + diff->sides[SIDE_TEST].runs;
}

void changes_check_sides(struct diff *diff)
{
    check_counted(diff);
    if (changes_times_differ(diff))
        diff_warn(diff,
                  MESSAGE("times-differ", "some runs have processor time from samples, and others "
                                          "elapsed time from probes, so only their calls compare"),
                  "record every run the same way");
    if (changes_stacks_differ(diff))
        diff_warn(diff,
                  MESSAGE("stacks-differ", "some runs have stacks and others have none, so the "
                                           "totals of functions cannot be compared"),
                  "record every run the same way");
    if (changes_rates_differ(diff))
        diff_warn(diff, MESSAGE("rates-differ", "the sides were sampled at different rates"),
                  "leave out --unit samples, to compare what the samples stand for");
    if (!diff->sides[SIDE_BASE].repeated_runs != !diff->sides[SIDE_TEST].repeated_runs)
        diff_warn(diff,
                  MESSAGE("phases-differ", "one side has only phases, and the other a whole run"),
                  "record both with the same --phase");
}

bool changes_know_calls(const struct diff *diff, const struct diff_row *row)
{
    const struct diff_side *sides = diff->sides;

    return sides[SIDE_BASE].counted_runs == sides[SIDE_BASE].runs &&
           sides[SIDE_TEST].counted_runs == sides[SIDE_TEST].runs && !row->lacks_calls;
}

bool changes_count_instructions(const struct diff *diff)
{
    return diff->unit == UNIT_INSTRUCTIONS && !count_sampled_runs(diff);
}

size_t changes_runs(const struct diff *diff)
{
    return MIN(diff->sides[SIDE_BASE].runs, diff->sides[SIDE_TEST].runs);
}

size_t changes_runs_of(const struct diff *diff, enum side_index side)
{
    return diff->is_paired ? changes_runs(diff) : diff->sides[side].runs;
}

double changes_risk(const struct diff *diff)
{
    return diff->risk > 0 ? diff->risk : RISK_OF_RUNS;
}

enum evidence changes_evidence(const struct diff *diff)
{
    if (changes_runs(diff) > 1)
        return EVIDENCE_RUNS;
    return changes_are_sampled(diff) && !diff->is_paired ? EVIDENCE_SAMPLES : EVIDENCE_NONE;
}

static bool repeats_exactly(const struct diff *diff, const struct spread spreads[SIDES])
{
    return (diff->is_paired || diff->keeps_runs) && changes_runs(diff) > 1 &&
           spread_is_constant(&spreads[SIDE_BASE], diff->sides[SIDE_BASE].runs) &&
           spread_is_constant(&spreads[SIDE_TEST], diff->sides[SIDE_TEST].runs);
}

struct difference changes_of(const struct diff *diff, const struct spread spreads[SIDES],
                             bool is_count, double risk)
{
    size_t runs[SIDES] = {diff->sides[SIDE_BASE].runs, diff->sides[SIDE_TEST].runs};

    /* Rounding in the sums of squares would leave a margin, which a gate at 0% could not pass. */
    if (is_count && repeats_exactly(diff, spreads)) {
        double base = spread_run(&spreads[SIDE_BASE], 0).value;
        double test = spread_run(&spreads[SIDE_TEST], 0).value;
        return (struct difference){base, test, test - base, 0, NAN, NAN};
    }
    if (diff->is_paired)
        return difference_of_paired_runs(spreads, changes_runs(diff), risk);
    return difference_of_runs(spreads, runs, changes_evidence(diff), risk);
}

struct difference changes_of_total(const struct diff *diff)
{
    struct spread totals[SIDES] = {diff->sides[SIDE_BASE].total, diff->sides[SIDE_TEST].total};

    return changes_of(diff, totals, changes_count_instructions(diff), changes_risk(diff));
}

/* `part` is how much of the risk it gets. */
static struct difference change_of(const struct diff *diff, const struct diff_row *row,
                                   enum diff_measure measure, double part)
{
    /*
     * The table is looked at only once. But if the gate chose when, chance favours its rows too:
     * in simulation that gave a sixth more false alarms, which half the risk more than allows for.
     */
    double risk = changes_risk(diff) < RISK_OF_RUNS ? RISK_OF_RUNS / 2 : RISK_OF_RUNS;

    return changes_of(diff, row->spreads[measure],
                      measure == MEASURE_CALLS || changes_count_instructions(diff), risk * part);
}

/*
 * Bonferroni's correction, with weights: half of the risk is shared equally, and half by self. So
 * hundreds of functions with a sample each do not hide a change in one that matters.
 */
static double part_of_risk(const struct diff *diff, const struct diff_row *row)
{
    const struct spread *self = row->spreads[MEASURE_SELF];
    double whole = diff->sides[SIDE_BASE].total.sum + diff->sides[SIDE_TEST].total.sum;
    double equal = 1 / (double)MAX(diff->rows.count, 1);

    return whole > 0 ? (equal + (self[SIDE_BASE].sum + self[SIDE_TEST].sum) / whole) / 2 : equal;
}

struct interval changes_bounds(struct difference change)
{
    double low = change.added - change.margin;

    return (struct interval){low < -change.base ? 0 - change.base : low,
                             change.added + change.margin};
}

const char *changes_verdict(struct difference change)
{
    static const char *const verdicts[] = {"shrank", "within noise", "grew"};

    return isnan(change.margin) ? NULL : verdicts[1 + difference_sign(change)];
}

/* A change's columns: before, after, change, the two intervals and the verdict. */
#define CHANGE_COLUMNS 6
#define CHANGE_KEYS(of)                                                                    \
    (const char *[])                                                                       \
    {                                                                                      \
        of ".before", of ".after", of ".change", of ".interval", of ".corrected_interval", \
            of ".verdict"                                                                  \
    }

static struct cell bounds_cell(struct difference change)
{
    struct interval bounds = changes_bounds(change);

    return cell_interval(bounds.low, bounds.high);
}

/* `corrected` is the same change, with the risk shared among the rows. */
static void put_change(struct result *result, const char *keys[CHANGE_COLUMNS],
                       const char *headings[CHANGE_COLUMNS], struct difference change,
                       struct difference corrected, enum unit unit)
{
    struct cell cells[CHANGE_COLUMNS] = {
        cell_measure(change.base, unit),
        cell_measure(change.test, unit),
        cell_as_change(cell_measure(change.added, unit)),
        bounds_cell(change),
        bounds_cell(corrected),
        cell_text(changes_verdict(corrected)),
    };

    for (size_t i = 0; i < CHANGE_COLUMNS; i++) {
        if (keys[i])
            result_put(result, keys[i], headings[i], cells[i]);
    }
}

struct result changes_query_total(const struct diff *diff)
{
    struct difference total = changes_of_total(diff);
    struct result result = {0};

    /* There is one total, and so nothing to correct it for. */
    const char *keys[CHANGE_COLUMNS] = {"total.before",   "total.after", "total.change",
                                        "total.interval", NULL,          "total.verdict"};

    result_add_row(&result);
    put_change(&result, keys, (const char *[CHANGE_COLUMNS]){0}, total, total, diff->unit);
    return result;
}

static void put_row(struct result *result, const struct diff *diff, const struct diff_row *row)
{
    double part = part_of_risk(diff, row);
    struct difference self = change_of(diff, row, MEASURE_SELF, part);
    struct interval bounds = changes_bounds(self);
    bool has_evidence = changes_evidence(diff) != EVIDENCE_NONE;
    const char *self_headings[CHANGE_COLUMNS] = {
        "self before", "after", "change", NULL, NULL, has_evidence ? "verdict" : NULL};
    const char *total_headings[CHANGE_COLUMNS] = {NULL, NULL, "in total"};
    const char *calls_headings[CHANGE_COLUMNS] = {NULL, NULL, "in calls"};

    result_put(result, "name", "function", cell_name(row->name));
    put_change(result, CHANGE_KEYS("self"), self_headings, change_of(diff, row, MEASURE_SELF, 1),
               self, diff->unit);
    result_put(result, NULL, "", cell_as_change(cell_share(self.added, self.base)));
    result_put(result, NULL, has_evidence ? "+/-" : NULL,
               cell_measure((bounds.high - bounds.low) / 2, diff->unit));
    put_change(result, CHANGE_KEYS("total"), total_headings, change_of(diff, row, MEASURE_TOTAL, 1),
               change_of(diff, row, MEASURE_TOTAL, part), diff->unit);

    if (changes_know_calls(diff, row))
        put_change(result, CHANGE_KEYS("calls"), calls_headings,
                   change_of(diff, row, MEASURE_CALLS, 1),
                   change_of(diff, row, MEASURE_CALLS, part), UNIT_EVENTS);
    else
        result_put(result, "calls", NULL, cell_text(NULL));

    if (changes_are_adaptive(diff))
        result_put_in(result, IN_JSON, "counted_only", cell_flag(row->is_counted));
    if (changes_are_adaptive(diff) && row->is_counted)
        result_note(result, row->is_timed ? "counted only in some runs" : "counted only");
}

struct ranked_row {
    const struct diff_row *row;
    double size;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_row *a = left;
    const struct ranked_row *b = right;

    return a->size != b->size ? COMPARE(b->size, a->size) : strcmp(a->row->name, b->row->name);
}

struct result changes_query(const struct diff *diff, uint64_t limit)
{
    struct result result = {.table_order = "* self.verdict total.change calls.change name"};
    AUTO_FREE VECTOR(struct ranked_row) ranks = {0};

    vector_each(row, &diff->rows)
        vector_push(&ranks,
                    (struct ranked_row){row, fabs(change_of(diff, row, MEASURE_SELF, 1).added)});
    vector_sort(&ranks, compare_ranks);

    if (!ranks.count)
        put_row(&result, diff, &(struct diff_row){0});
    for (size_t i = 0; i < ranks.count && (!limit || i < limit); i++) {
        result_add_row(&result);
        put_row(&result, diff, ranks.items[i].row);
    }
    return result;
}
