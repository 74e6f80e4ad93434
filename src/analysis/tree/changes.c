#include "analysis/tree/changes.h"

#define RATE_TOLERANCE 1.1

/* In percent. */
#define SMALLEST_SHOWN_GROWTH 0.1

/* Whether the sides' samples stand for such different amounts that their counts do not compare. */
static bool rates_differ(const struct diff *diff)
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
    if (rates_differ(diff))
        diff_warn(diff, MESSAGE("rates-differ", "the sides were sampled at different rates"),
                  "leave out --unit samples, to compare what the samples stand for");
    if (!diff->sides[SIDE_BASE].repeated_runs != !diff->sides[SIDE_TEST].repeated_runs)
        diff_warn(diff,
                  MESSAGE("phases-differ", "one side has only phases, and the other a whole run"),
                  "record both with the same --phase");
}

enum evidence changes_evidence(const struct diff *diff)
{
    const struct diff_side *before = &diff->sides[SIDE_BASE];
    const struct diff_side *after = &diff->sides[SIDE_TEST];

    if (before->runs > 1 && after->runs > 1)
        return EVIDENCE_RUNS;
    return changes_are_sampled(diff) ? EVIDENCE_SAMPLES : EVIDENCE_NONE;
}

static struct difference change_of(const struct diff *diff, const struct spread spreads[SIDES])
{
    size_t runs[SIDES] = {diff->sides[SIDE_BASE].runs, diff->sides[SIDE_TEST].runs};

    return difference_of_runs(spreads, runs, changes_evidence(diff));
}

struct difference changes_of_total(const struct diff *diff)
{
    struct spread totals[SIDES] = {diff->sides[SIDE_BASE].total, diff->sides[SIDE_TEST].total};

    return change_of(diff, totals);
}

struct interval changes_bounds(struct difference change)
{
    double low = change.added - change.margin;

    return (struct interval){low < -change.base ? -change.base : low, change.added + change.margin};
}

const char *changes_verdict(struct difference change)
{
    static const char *const verdicts[] = {"shrank", "within noise", "grew"};

    return isnan(change.margin) ? NULL : verdicts[1 + difference_sign(change)];
}

/* A change's columns: before, after, change, interval and verdict. */
#define CHANGE_COLUMNS 5
#define CHANGE_KEYS(of)                                                        \
    (const char *[])                                                           \
    {                                                                          \
        of ".before", of ".after", of ".change", of ".interval", of ".verdict" \
    }

static void put_change(struct result *result, const char *keys[CHANGE_COLUMNS],
                       const char *headings[CHANGE_COLUMNS], struct difference change,
                       enum unit unit)
{
    struct interval bounds = changes_bounds(change);
    struct cell cells[CHANGE_COLUMNS] = {
        cell_measure(change.base, unit),
        cell_measure(change.test, unit),
        cell_as_change(cell_measure(change.added, unit)),
        cell_interval(bounds.low, bounds.high),
        cell_text(changes_verdict(change)),
    };

    for (size_t i = 0; i < CHANGE_COLUMNS; i++)
        result_put(result, keys[i], headings[i], cells[i]);
}

struct result changes_query_total(const struct diff *diff)
{
    struct result result = {0};

    result_add_row(&result);
    put_change(&result, CHANGE_KEYS("total"), (const char *[CHANGE_COLUMNS]){0},
               changes_of_total(diff), diff->unit);
    return result;
}

static void put_row(struct result *result, const struct diff *diff, const struct diff_row *row)
{
    const struct diff_side *sides = diff->sides;
    struct difference self = change_of(diff, row->spreads[MEASURE_SELF]);
    struct interval bounds = changes_bounds(self);
    bool has_evidence = changes_evidence(diff) != EVIDENCE_NONE;
    const char *self_headings[CHANGE_COLUMNS] = {"self before", "after", "change", NULL,
                                                 has_evidence ? "verdict" : NULL};
    const char *total_headings[CHANGE_COLUMNS] = {NULL, NULL, "in total"};
    const char *calls_headings[CHANGE_COLUMNS] = {NULL, NULL, "in calls"};

    result_put(result, "name", "function", cell_name(row->name));
    put_change(result, CHANGE_KEYS("self"), self_headings, self, diff->unit);
    result_put(result, NULL, "", cell_as_change(cell_share(self.added, self.base)));
    result_put(result, NULL, has_evidence ? "+/-" : NULL,
               cell_measure((bounds.high - bounds.low) / 2, diff->unit));
    put_change(result, CHANGE_KEYS("total"), total_headings,
               change_of(diff, row->spreads[MEASURE_TOTAL]), diff->unit);

    if (sides[SIDE_BASE].counted_runs == sides[SIDE_BASE].runs &&
        sides[SIDE_TEST].counted_runs == sides[SIDE_TEST].runs && !row->lacks_calls)
        put_change(result, CHANGE_KEYS("calls"), calls_headings,
                   change_of(diff, row->spreads[MEASURE_CALLS]), UNIT_EVENTS);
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
        vector_push(&ranks, (struct ranked_row){
                                row, fabs(change_of(diff, row->spreads[MEASURE_SELF]).added)});
    vector_sort(&ranks, compare_ranks);

    if (!ranks.count)
        put_row(&result, diff, &(struct diff_row){0});
    for (size_t i = 0; i < ranks.count && (!limit || i < limit); i++) {
        result_add_row(&result);
        put_row(&result, diff, ranks.items[i].row);
    }
    return result;
}

char *changes_gate_failure(const struct diff *diff, double most_growth)
{
    struct difference total = changes_of_total(diff);
    bool has_bounds = !isnan(total.margin);
    double least = has_bounds ? changes_bounds(total).low : total.added;
    double growth = total.base > 0 ? 100 * least / total.base : least > 0 ? INFINITY : 0;

    if (diff->sides[SIDE_BASE].incomplete_runs || diff->sides[SIDE_TEST].incomplete_runs)
        return text_copy(
            "an incomplete recording, or a run that crashed, cannot pass --fail-above");
    if (rates_differ(diff))
        return text_copy("counts of samples at different rates cannot pass --fail-above");
    if (changes_times_differ(diff))
        return text_copy("sampled and elapsed times together cannot pass --fail-above");
    if (total.test <= 0)
        return text_copy("there is nothing in the side after, so it cannot pass --fail-above");
    if (growth > most_growth && growth < SMALLEST_SHOWN_GROWTH && !has_bounds &&
        diff->unit == UNIT_INSTRUCTIONS)
        return text_format("the total grew by %.0f of %.0f instructions, which is above %g%%",
                           total.added, total.base, most_growth);
    if (growth > most_growth)
        return text_format("the total grew by %s%.1f%%, which is above %g%%",
                           has_bounds ? "at least " : "", growth, most_growth);
    return NULL;
}
