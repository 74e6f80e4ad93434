#include "views/render/table.h"
#include "views/render/trust.h"
#include "views/report/report.h"

/* A column is shown if some row has a figure for it. */
struct report_layout {
    bool has_intervals;
    bool has_totals;
    bool has_estimates;
    bool has_calls;
    bool has_durations;
};

static struct report_layout choose_layout(const struct report_part *part)
{
    struct report_layout layout = {
        .has_intervals = part->effective_samples > 0,
        .has_totals = part->profile->type->capabilities & HAS_STACKS,
        .has_estimates = part->profile->type->capabilities & HAS_ESTIMATES,
        .has_calls = part->profile->type->capabilities & HAS_CALL_COUNTS,
    };

    vector_each(row, &part->rows)
        layout.has_durations = layout.has_durations || row->timed;
    return layout;
}

static void add_columns(struct table *table, struct report_layout layout)
{
    table_add_figure_column(table, "self");
    table_add_figure_column(table, "share");
    if (layout.has_intervals)
        table_add_figure_column(table, "95% interval");
    if (layout.has_totals)
        table_add_figure_column(table, layout.has_estimates ? "est. total" : "total");
    if (layout.has_calls)
        table_add_figure_column(table, "calls");
    if (layout.has_durations) {
        table_add_figure_column(table, "mean");
        table_add_figure_column(table, "min");
        table_add_figure_column(table, "max");
    }
    table_add_text_column(table, "function");
}

static void add_interval(struct table *table, const struct report_part *part, const struct row *row)
{
    struct interval interval = {0};
    char text[32];

    bool is_known = report_interval(part, row, &interval);
    snprintf(text, sizeof(text), "%.1f to %4.1f%%", 100 * interval.low, 100 * interval.high);
    table_add(table, is_known ? text : NULL);
}

static void add_row(struct table *table, struct report_layout layout,
                    const struct report_part *part, const struct row *row)
{
    const struct catalog *catalog = part->profile->catalog;
    enum unit unit = part->profile->type->unit;

    table_add(table, figure_amount((double)row->self, unit).text);
    table_add(table, figure_share(row->self, part->total).text);
    if (layout.has_intervals)
        add_interval(table, part, row);
    if (layout.has_totals)
        table_add(table, figure_amount((double)row->total, unit).text);
    if (layout.has_calls)
        table_add(table, report_knows_calls(part->profile->type, row) ? units_count(row->calls).text
                                                                      : NULL);
    if (layout.has_durations) {
        table_add(table, row->timed ? figure_amount(row_mean(row), unit).text : NULL);
        table_add(table, row->timed ? figure_amount((double)row->min, unit).text : NULL);
        table_add(table, row->timed ? figure_amount((double)row->max, unit).text : NULL);
    }
    table_add_function(table, catalog, row->function, "");

    vector_each(section, part->sections) {
        const char *remark = (*section)->remark ? (*section)->remark(*section, part, row) : NULL;
        if (remark)
            text_append(&vector_last(&table->cells)->aside, ", ", remark);
    }
}

static void print_rows(const struct report *report, const struct report_part *part,
                       const struct output *output)
{
    struct report_layout layout = choose_layout(part);
    struct table table = {0};
    size_t shown = report_shown(report, part);
    uint64_t rest = part->total;

    add_columns(&table, layout);
    for (size_t i = 0; i < shown; i++) {
        add_row(&table, layout, part, &part->rows.items[i]);
        rest -= part->rows.items[i].self;
    }
    table_finish(&table, output);

    if (shown < part->rows.count)
        output_line(output, INK_FAINT, "and %s more, with %s; --limit 0 shows all",
                    units_count(part->rows.count - shown).text,
                    figure_share(rest, part->total).text);
}

static void print_heading(const struct report_part *part, const struct output *output)
{
    const struct catalog *catalog = part->profile->catalog;
    uint64_t calls = 0;

    vector_each(row, &part->rows)
        calls += row->calls;

    if (part->title) {
        output_put(output, INK_STRONG, part->title);
        fputs(": ", output->file);
    }
    fprintf(output->file, "%s in %s function%s",
            figure_with_unit((double)part->total, part->profile->type->unit).text,
            units_count(part->rows.count).text, units_plural(part->rows.count));
    if (calls)
        fprintf(output->file, ", %s call%s", units_count(calls).text, units_plural(calls));
    if (!part->title && !diagnostics_is_complete(diagnostics_of(catalog)))
        output_put(output, INK_ALARM, " (incomplete)");
    fputc('\n', output->file);
}

static bool aspect_prints_rows(const struct report *report, const struct report_part *part,
                               const struct output *output)
{
    vector_each(section, part->sections) {
        if ((*section)->print_rows && (*section)->print_rows(*section, report, part, output))
            return true;
    }
    return false;
}

static void print_body(const struct report *report, const struct report_part *part,
                       const struct output *output)
{
    if (part->rows.count && !aspect_prints_rows(report, part, output))
        print_rows(report, part, output);
}

bool report_table(const struct report *report, const struct output *output, struct error *error)
{
    const struct report_part *whole = &report->whole;
    char *cost = trust_describe_cost(whole->profile);
    char *periods = trust_describe_periods(whole->profile);
    (void)error;

    print_heading(whole, output);
    if (cost)
        output_line(output, INK_FAINT, "%s", cost);
    if (periods)
        output_line(output, INK_FAINT, "%s", periods);
    free(cost);
    free(periods);
    trust_print_totals(whole->profile, output);

    if (!report->is_grouped && whole->rows.count) {
        fputc('\n', output->file);
        print_body(report, whole, output);
    }
    vector_each(part, &report->groups) {
        fputc('\n', output->file);
        print_heading(part, output);
        print_body(report, part, output);
    }

    vector_each(section, whole->sections) {
        if ((*section)->print_section)
            (*section)->print_section(*section, whole, output);
    }
    return true;
}
