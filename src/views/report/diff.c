#include "views/report/diff.h"

#include "views/render/json.h"
#include "views/render/table.h"
#include "views/render/trust.h"

#include <math.h>

struct diff_line {
    const char *name;
    struct change changes[MEASURES];
};

typedef VECTOR(struct diff_line) line_list;

static double size_of(struct change change)
{
    return fabs(change.after - change.before);
}

static int compare_lines(const void *left, const void *right)
{
    const struct diff_line *a = left;
    const struct diff_line *b = right;
    int order = COMPARE(size_of(b->changes[MEASURE_SELF]), size_of(a->changes[MEASURE_SELF]));

    return order ? order : strcmp(a->name, b->name);
}

static line_list make_lines(const struct diff_view *view)
{
    line_list lines = {0};

    vector_each(row, &view->diff->rows) {
        struct diff_line line = {.name = row->name};
        for (enum diff_measure measure = 0; measure < MEASURES; measure++)
            line.changes[measure] = diff_change(view->diff, row->spreads[measure]);
        vector_push(&lines, line);
    }
    vector_sort(&lines, compare_lines);
    if (view->limit)
        lines.count = MIN(lines.count, view->limit);
    return lines;
}

static bool knows_calls(const struct diff *diff)
{
    return diff->sides[SIDE_BEFORE].counted_runs == diff->sides[SIDE_BEFORE].runs &&
           diff->sides[SIDE_AFTER].counted_runs == diff->sides[SIDE_AFTER].runs;
}

/* Null if there is no interval to judge by. */
static const char *verdict_of(struct change change)
{
    if (isnan(change.low))
        return NULL;
    return change.low > 0 ? "grew" : change.high < 0 ? "shrank" : "within noise";
}

static struct figure signed_figure(double amount, enum unit unit)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%s%s",
             amount < 0   ? "-"
             : amount > 0 ? "+"
                          : "",
             figure_amount(fabs(amount), unit).text);
    return figure;
}

static struct figure percent_of(double amount, double before)
{
    struct figure figure = {"new"};

    if (before > 0 || amount == 0)
        snprintf(figure.text, sizeof(figure.text), "%+.1f%%",
                 before > 0 ? 100 * amount / before : 0);
    return figure;
}

static void print_heading(const struct diff_view *view, const struct output *output)
{
    static const char *const bases[] = {
        [EVIDENCE_NONE] =
            "There is no telling change from noise: that takes samples, or several runs a side.",
        [EVIDENCE_SAMPLES] =
            "Intervals are 95%, and allow for sampling but not for how runs differ.",
        [EVIDENCE_RUNS] =
            "Intervals are 95%, from how the runs differ; one row in 20 is outside by chance.",
    };
    const struct diff *diff = view->diff;
    struct change total = diff_total_change(diff);

    for (enum diff_side_index side = 0; side < SIDES; side++) {
        size_t runs = diff->sides[side].runs;
        output_line(output, INK_PLAIN, "%-6s  %s, %s %zu run%s in %s%s", side ? "after" : "before",
                    figure_with_unit(side ? total.after : total.before, diff->unit).text,
                    runs > 1 ? "the mean of" : "from", runs, units_plural(runs), view->names[side],
                    diff->sides[side].incomplete_runs ? " (incomplete)" : "");
    }

    if (diff->repetitions > 0)
        output_line(
            output, INK_FAINT,
            "Figures are scaled to %g of the phases' repetitions: there were %g before, and "
            "%g after.",
            diff->repetitions, diff->sides[SIDE_BEFORE].repetitions,
            diff->sides[SIDE_AFTER].repetitions);

    fprintf(output->file, "change  %s", percent_of(total.after - total.before, total.before).text);
    if (verdict_of(total))
        fprintf(output->file, " (%s to %s): %s", percent_of(total.low, total.before).text,
                percent_of(total.high, total.before).text, verdict_of(total));
    fputc('\n', output->file);
    output_line(output, INK_FAINT, "%s", bases[diff_evidence(diff)]);
    fputc('\n', output->file);
}

static void add_line(struct table *table, const struct diff *diff, const struct diff_line *line)
{
    struct change self = line->changes[MEASURE_SELF];
    struct change total = line->changes[MEASURE_TOTAL];
    struct change calls = line->changes[MEASURE_CALLS];

    table_add(table, figure_amount(self.before, diff->unit).text);
    table_add(table, figure_amount(self.after, diff->unit).text);
    table_add(table, signed_figure(self.after - self.before, diff->unit).text);
    table_add(table, percent_of(self.after - self.before, self.before).text);
    if (diff_evidence(diff) != EVIDENCE_NONE) {
        table_add(table, figure_amount((self.high - self.low) / 2, diff->unit).text);
        table_add(table, verdict_of(self));
    }
    table_add(table, signed_figure(total.after - total.before, diff->unit).text);
    if (knows_calls(diff))
        table_add(table, signed_figure(calls.after - calls.before, UNIT_SAMPLES).text);
    table_add(table, line->name);
}

void diff_table(const struct diff_view *view, const struct output *output)
{
    const struct diff *diff = view->diff;
    line_list lines = make_lines(view);
    struct table table = {0};

    print_heading(view, output);
    table_add_figure_column(&table, "self before");
    table_add_figure_column(&table, "after");
    table_add_figure_column(&table, "change");
    table_add_figure_column(&table, "");
    if (diff_evidence(diff) != EVIDENCE_NONE) {
        table_add_figure_column(&table, "+/-");
        table_add_text_column(&table, "verdict");
    }
    table_add_figure_column(&table, "in total");
    if (knows_calls(diff))
        table_add_figure_column(&table, "in calls");
    table_add_text_column(&table, "function");

    vector_each(line, &lines)
        add_line(&table, diff, line);
    table_finish(&table, output);
    if (lines.count < diff->rows.count)
        output_line(output, INK_FAINT, "and %s more; --limit 0 shows all",
                    units_count(diff->rows.count - lines.count).text);
    vector_free(&lines);
}

static void put_change(struct json *json, const char *key, struct change change)
{
    json_open_row(json, key);
    json_number(json, "before", change.before);
    json_number(json, "after", change.after);
    json_number(json, "change", change.after - change.before);
    json_interval(json, "interval", change.low, change.high);
    json_text(json, "verdict", verdict_of(change));
    json_close(json);
}

static void put_repetitions(struct json *json, double repetitions)
{
    if (repetitions > 0)
        json_number(json, "repetitions", repetitions);
    else
        json_null(json, "repetitions");
}

static void put_side(struct json *json, const char *key, const struct diff_view *view,
                     enum diff_side_index side)
{
    json_open_row(json, key);
    json_text(json, "path", view->names[side]);
    json_count(json, "runs", view->diff->sides[side].runs);
    put_repetitions(json, view->diff->sides[side].repetitions);
    json_flag(json, "complete", !view->diff->sides[side].incomplete_runs);
    json_close(json);
}

void diff_json(const struct diff_view *view, const struct output *output)
{
    static const char *const bases[] = {[EVIDENCE_SAMPLES] = "samples", [EVIDENCE_RUNS] = "runs"};
    const struct diff *diff = view->diff;
    line_list lines = make_lines(view);
    struct json json;

    json_begin(&json, output->file);
    json_text(&json, "unit", unit_name(diff->unit));
    put_side(&json, "before", view, SIDE_BEFORE);
    put_side(&json, "after", view, SIDE_AFTER);
    put_repetitions(&json, diff->repetitions);
    json_text(&json, "intervals_from", bases[diff_evidence(diff)]);
    put_change(&json, "total", diff_total_change(diff));

    trust_put_warnings(&json, &(struct diagnostics){.warnings = *view->warnings});

    json_open_array(&json, "functions");
    vector_each(line, &lines) {
        json_open_row(&json, NULL);
        json_text(&json, "name", line->name);
        put_change(&json, "self", line->changes[MEASURE_SELF]);
        put_change(&json, "total", line->changes[MEASURE_TOTAL]);
        if (knows_calls(diff))
            put_change(&json, "calls", line->changes[MEASURE_CALLS]);
        else
            json_null(&json, "calls");
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
    vector_free(&lines);
}
