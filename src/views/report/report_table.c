#include "views/render/table.h"
#include "views/render/trust.h"
#include "views/report/report_formats.h"

static void print_rows(const struct report_part *part, const struct output *output)
{
    unsigned capabilities = part->profile->type->capabilities;
    bool has_only_results = (capabilities & (HAS_RESULTS | HAS_STACKS)) == HAS_RESULTS;
    size_t more = part->rows.count - part->shown;
    uint64_t rest = part->total;
    if (!part->rows.count)
        return;

    table_print(has_only_results ? report_query_latencies(part, part->rows.items, part->shown)
                                 : report_query(part),
                output);
    for (size_t i = 0; i < part->shown; i++)
        rest -= part->rows.items[i].self;

    if (more && has_only_results)
        output_line(output, INK_FAINT, "and %s more; --limit 0 shows all", units_count(more).text);
    else if (more)
        output_line(output, INK_FAINT, "and %s more, with %s; --limit 0 shows all",
                    units_count(more).text, figure_share(rest, part->total).text);

    size_t idle = 0;
    for (size_t i = part->shown; i < part->rows.count; i++)
        idle += row_is_mostly_idle(&part->rows.items[i], part->profile);
    if (idle)
        output_line(output, INK_FAINT, "of which %s mostly off the processor; try --sort elapsed",
                    units_count(idle).text);
}

static void print_heading(const struct report_part *part, const struct output *output)
{
    const struct catalog *catalog = part->profile->catalog;
    uint64_t calls = part->calls;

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

bool report_table(const struct report *report, const struct output *output, struct error *error)
{
    const struct report_part *whole = &report->whole;
    AUTO_FREE char *cost = trust_describe_cost(whole->profile);
    AUTO_FREE char *periods = trust_describe_periods(whole->profile);
    (void)error;

    print_heading(whole, output);
    if (cost)
        output_line(output, INK_FAINT, "%s", cost);
    if (periods)
        output_line(output, INK_FAINT, "%s", periods);
    trust_print_totals(whole->profile, output);
    if (profile_has_elapsed(whole->profile))
        output_line(output, INK_FAINT,
                    "Elapsed, mean, min and max are of timed calls, and include any waiting.");

    if (!report->is_grouped && whole->rows.count) {
        fputc('\n', output->file);
        print_rows(whole, output);
    }
    if (report->groups.count && report->groups.items[0].is_module) {
        fputc('\n', output->file);
        table_print(report_query_modules(report), output);
    }
    vector_each(part, &report->groups) {
        fputc('\n', output->file);
        print_heading(part, output);
        print_rows(part, output);
    }
    report_sections_print(whole, output);
    return true;
}
