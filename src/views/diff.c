#include "views/diff.h"

#include "views/render/json.h"
#include "views/render/table.h"

#include <math.h>

struct line {
    const char *name;
    struct change changes[MEASURES];
};

typedef VECTOR(struct line) line_list;

static double size_of(struct change change)
{
    return fabs(change.after - change.before);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left;
    const struct line *b = right;
    int order = COMPARE(size_of(b->changes[MEASURE_SELF]), size_of(a->changes[MEASURE_SELF]));

    return order ? order : strcmp(a->name, b->name);
}

static line_list make_lines(const struct diff *diff)
{
    line_list lines = {0};

    vector_each(row, &diff->contrast->rows) {
        struct line line = {.name = row->name};
        for (enum measure measure = 0; measure < MEASURES; measure++)
            line.changes[measure] = contrast_change(diff->contrast, row->spreads[measure]);
        vector_push(&lines, line);
    }
    vector_sort(&lines, compare_lines);
    if (diff->limit)
        lines.count = MIN(lines.count, diff->limit);
    return lines;
}

static bool knows_calls(const struct contrast *contrast)
{
    return contrast->sides[SIDE_BEFORE].counted_runs == contrast->sides[SIDE_BEFORE].runs &&
           contrast->sides[SIDE_AFTER].counted_runs == contrast->sides[SIDE_AFTER].runs;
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

static void print_heading(const struct diff *diff, const struct output *output)
{
    static const char *const bases[] = {
        [EVIDENCE_NONE] =
            "There is no telling change from noise: that takes samples, or several runs a side.",
        [EVIDENCE_SAMPLES] =
            "Intervals are 95%, and allow for sampling but not for how runs differ.",
        [EVIDENCE_RUNS] =
            "Intervals are 95%, from how the runs differ; one row in 20 is outside by chance.",
    };
    const struct contrast *contrast = diff->contrast;
    struct change total = contrast_total_change(contrast);

    for (enum side side = 0; side < SIDES; side++) {
        size_t runs = contrast->sides[side].runs;
        output_line(output, INK_PLAIN, "%-6s  %s, %s %zu run%s in %s%s", side ? "after" : "before",
                    figure_with_unit(side ? total.after : total.before, contrast->unit).text,
                    runs > 1 ? "the mean of" : "from", runs, units_plural(runs), diff->names[side],
                    contrast->sides[side].incomplete_runs ? " (incomplete)" : "");
    }

    if (contrast->repetitions > 0)
        output_line(
            output, INK_FAINT,
            "Figures are scaled to %g of the phases' repetitions: there were %g before, and "
            "%g after.",
            contrast->repetitions, contrast->sides[SIDE_BEFORE].repetitions,
            contrast->sides[SIDE_AFTER].repetitions);

    fprintf(output->file, "change  %s", percent_of(total.after - total.before, total.before).text);
    if (verdict_of(total))
        fprintf(output->file, " (%s to %s): %s", percent_of(total.low, total.before).text,
                percent_of(total.high, total.before).text, verdict_of(total));
    fputc('\n', output->file);
    output_line(output, INK_FAINT, "%s", bases[contrast_evidence(contrast)]);
    fputc('\n', output->file);
}

static void add_line(struct grid *grid, const struct contrast *contrast, const struct line *line)
{
    struct change self = line->changes[MEASURE_SELF];
    struct change total = line->changes[MEASURE_TOTAL];
    struct change calls = line->changes[MEASURE_CALLS];

    grid_add(grid, figure_amount(self.before, contrast->unit).text);
    grid_add(grid, figure_amount(self.after, contrast->unit).text);
    grid_add(grid, signed_figure(self.after - self.before, contrast->unit).text);
    grid_add(grid, percent_of(self.after - self.before, self.before).text);
    if (contrast_evidence(contrast) != EVIDENCE_NONE) {
        grid_add(grid, figure_amount((self.high - self.low) / 2, contrast->unit).text);
        grid_add(grid, verdict_of(self));
    }
    grid_add(grid, signed_figure(total.after - total.before, contrast->unit).text);
    if (knows_calls(contrast))
        grid_add(grid, signed_figure(calls.after - calls.before, UNIT_SAMPLES).text);
    grid_add(grid, line->name);
}

void diff_table(const struct diff *diff, const struct output *output)
{
    const struct contrast *contrast = diff->contrast;
    line_list lines = make_lines(diff);
    struct grid grid = {0};

    print_heading(diff, output);
    grid_add_figure_column(&grid, "self before");
    grid_add_figure_column(&grid, "after");
    grid_add_figure_column(&grid, "change");
    grid_add_figure_column(&grid, "");
    if (contrast_evidence(contrast) != EVIDENCE_NONE) {
        grid_add_figure_column(&grid, "+/-");
        grid_add_text_column(&grid, "verdict");
    }
    grid_add_figure_column(&grid, "in total");
    if (knows_calls(contrast))
        grid_add_figure_column(&grid, "in calls");
    grid_add_text_column(&grid, "function");

    vector_each(line, &lines)
        add_line(&grid, contrast, line);
    grid_finish(&grid, output);
    if (lines.count < contrast->rows.count)
        output_line(output, INK_FAINT, "and %s more; --limit 0 shows all",
                    units_count(contrast->rows.count - lines.count).text);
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

static void put_side(struct json *json, const char *key, const struct diff *diff, enum side side)
{
    json_open_row(json, key);
    json_text(json, "path", diff->names[side]);
    json_count(json, "runs", diff->contrast->sides[side].runs);
    put_repetitions(json, diff->contrast->sides[side].repetitions);
    json_flag(json, "complete", !diff->contrast->sides[side].incomplete_runs);
    json_close(json);
}

void diff_json(const struct diff *diff, const struct output *output)
{
    static const char *const bases[] = {[EVIDENCE_SAMPLES] = "samples", [EVIDENCE_RUNS] = "runs"};
    const struct contrast *contrast = diff->contrast;
    line_list lines = make_lines(diff);
    struct json json;

    json_begin(&json, output->file);
    json_text(&json, "unit", unit_name(contrast->unit));
    put_side(&json, "before", diff, SIDE_BEFORE);
    put_side(&json, "after", diff, SIDE_AFTER);
    put_repetitions(&json, contrast->repetitions);
    json_text(&json, "intervals_from", bases[contrast_evidence(contrast)]);
    put_change(&json, "total", contrast_total_change(contrast));

    json_texts(&json, "warnings", diff->warnings);

    json_open_array(&json, "functions");
    vector_each(line, &lines) {
        json_open_row(&json, NULL);
        json_text(&json, "name", line->name);
        put_change(&json, "self", line->changes[MEASURE_SELF]);
        put_change(&json, "total", line->changes[MEASURE_TOTAL]);
        if (knows_calls(contrast))
            put_change(&json, "calls", line->changes[MEASURE_CALLS]);
        else
            json_null(&json, "calls");
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
    vector_free(&lines);
}
