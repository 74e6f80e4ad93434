#include "views/report/diff.h"

#include "views/render/json_result.h"
#include "views/render/table.h"
#include "views/render/trust.h"

/* The runs' own choices ended with their streams. `type` is room for what this one points to. */
static struct track_choice choice_of(const struct diff *diff, struct track_type *type)
{
    struct track_choice choice = {type, diff->shown_kinds, diff->all_kinds};

    *type = (struct track_type){.kind = diff->kind, .unit = diff->timed_unit};
    if (changes_are_adaptive(diff))
        choice.adaptive =
            (struct adaptive_choice){type, type, changes_are_sampled(diff) ? type : NULL};
    return choice;
}

static struct figure percent_of(double amount, double base)
{
    return table_figure(cell_as_change(cell_share(amount, base)));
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
    struct difference total = changes_of_total(diff);
    struct interval bounds = changes_bounds(total);

    for (enum side_index side = 0; side < SIDES; side++) {
        size_t runs = diff->sides[side].runs;
        output_line(output, INK_PLAIN, "%-6s  %s, %s %zu run%s in %s%s", side ? "after" : "before",
                    figure_with_unit(side ? total.test : total.base, diff->unit).text,
                    runs > 1 ? "the mean of" : "from", runs, units_plural(runs), view->names[side],
                    diff->sides[side].incomplete_runs ? " (incomplete)" : "");
    }

    struct track_type type;
    struct track_choice choice = choice_of(diff, &type);
    if (!changes_times_differ(diff))
        trust_print_tracks(&choice, output);
    if (diff->repetitions > 0)
        output_line(
            output, INK_FAINT,
            "Figures are scaled to %g of the phases' repetitions: there were %g before, and "
            "%g after.",
            diff->repetitions, diff->sides[SIDE_BASE].repetitions,
            diff->sides[SIDE_TEST].repetitions);

    fprintf(output->file, "change  %s", percent_of(total.added, total.base).text);
    if (changes_verdict(total))
        fprintf(output->file, " (%s to %s): %s", percent_of(bounds.low, total.base).text,
                percent_of(bounds.high, total.base).text, changes_verdict(total));
    fputc('\n', output->file);

    enum evidence evidence = changes_evidence(diff);
    output_line(output, INK_FAINT, "%s",
                evidence == EVIDENCE_NONE && diff->unit == UNIT_INSTRUCTIONS
                    ? "These are exact counts, so they differ only if the code or its inputs did."
                    : bases[evidence]);
    fputc('\n', output->file);
}

void diff_table(const struct diff_view *view, const struct output *output)
{
    size_t count = view->diff->rows.count;

    print_heading(view, output);
    table_print(changes_query(view->diff, view->limit), output);
    if (view->limit && view->limit < count)
        output_line(output, INK_FAINT, "and %s more; --limit 0 shows all",
                    units_count(count - view->limit).text);
}

static void put_repetitions(struct json *json, double repetitions)
{
    json_number(json, "repetitions", repetitions > 0 ? repetitions : NAN);
}

static void put_side(struct json *json, const char *key, const struct diff_view *view,
                     enum side_index side)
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
    struct track_type type;
    struct track_choice choice = choice_of(diff, &type);
    struct json json;

    json_begin(&json, output->file);
    json_text(&json, "unit", unit_name(diff->unit));
    trust_put_tracks(&json, &choice);
    put_side(&json, "before", view, SIDE_BASE);
    put_side(&json, "after", view, SIDE_TEST);
    put_repetitions(&json, diff->repetitions);
    json_text(&json, "intervals_from", bases[changes_evidence(diff)]);
    json_members(&json, changes_query_total(diff));
    trust_put_warnings(&json, &(struct diagnostics){.warnings = diff->warnings});
    json_result(&json, "functions", changes_query(diff, view->limit));
    json_close(&json);
}
