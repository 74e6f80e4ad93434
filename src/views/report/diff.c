#include "views/report/diff.h"

#include "views/render/json_result.h"
#include "views/render/table.h"
#include "views/render/trust.h"
#include "views/report/diff_gate.h"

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

const char *diff_describe_evidence(const struct diff *diff)
{
    enum evidence evidence = changes_evidence(diff);

    if (evidence == EVIDENCE_NONE && diff->unit == UNIT_INSTRUCTIONS)
        return "These are exact counts, so they differ only if the code or its inputs did.";
    if (diff->is_paired && changes_runs(diff) < FEWEST_PAIRS)
        return "With so few pairs of runs, only counts that repeat exactly have an interval.";
    if (diff->is_paired)
        return "Figures are trimmed means. Intervals are 95%, corrected for the number of rows.";
    if (evidence == EVIDENCE_RUNS)
        return "Intervals are 95%, from how the runs differ, and corrected for the number of rows.";
    if (evidence == EVIDENCE_SAMPLES)
        return "Intervals are 95%, corrected for the number of rows. They do not cover how runs "
               "differ.";
    return "sonde cannot tell this change from noise. Record several runs of each side.";
}

/* From pairs, the interval also allows for doubt about the side before, as the gate's does. */
char *diff_describe_total(const struct diff *diff)
{
    struct difference total = changes_of_total(diff);
    struct interval bounds = changes_bounds(total);

    if (!changes_verdict(total))
        return text_copy(percent_of(total.added, total.base).text);
    if (!isnan(total.low))
        bounds = (struct interval){total.low * total.base, total.high * total.base};
    return text_format("%s (%s to %s): %s", percent_of(total.added, total.base).text,
                       percent_of(bounds.low, total.base).text,
                       percent_of(bounds.high, total.base).text, changes_verdict(total));
}

static const struct {
    const char *name;
    const char *text;
} stop_reasons[] = {
    [STOP_AT_VERDICT] = {"verdict", "when the result was clear"},
    [STOP_AT_PRECISION] = {"precision", "when the interval was narrow enough"},
    [STOP_AT_DURATION] = {"duration", "at the time limit"},
    [STOP_AT_PAIRS] = {"pairs", "at the limit on pairs"},
    [STOP_AT_INTERRUPT] = {"interrupt", "when it was interrupted"},
};

char *diff_describe_session(const struct diff_view *view)
{
    const struct diff_session *session = view->session;
    size_t pairs = changes_runs(view->diff);
    double margin = gate_margin(view->outcome);
    bool is_hopeless = session->stopped_by == STOP_AT_VERDICT && view->outcome->obstacle;
    const char *reason =
        is_hopeless ? "because the gate cannot be judged" : stop_reasons[session->stopped_by].text;
    char *text = text_format("Ran %zu pair%s in %s, and stopped %s.", pairs, units_plural(pairs),
                             units_time((double)session->elapsed).text, reason);

    if (isfinite(margin) && margin > session->precision)
        text_replace(&text, text_format("%s The margin is %.1f%%; the goal was %g%%.", text, margin,
                                        session->precision));
    return text;
}

static void print_heading(const struct diff_view *view, const struct output *output)
{
    const struct diff *diff = view->diff;
    struct difference total = changes_of_total(diff);
    AUTO_FREE char *change = diff_describe_total(diff);

    for (enum side_index side = 0; side < SIDES; side++) {
        size_t runs = changes_runs_of(diff, side);
        output_line(output, INK_PLAIN, "%-6s  %s, %s %zu run%s %s %s%s", side ? "after" : "before",
                    figure_with_unit(side ? total.test : total.base, diff->unit).text,
                    runs > 1 ? "the mean of" : "from", runs, units_plural(runs),
                    view->session ? "of" : "in", view->names[side],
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

    output_line(output, INK_PLAIN, "change  %s", change);
    if (view->session) {
        AUTO_FREE char *session = diff_describe_session(view);
        output_line(output, INK_FAINT, "%s", session);
    }
    output_line(output, INK_FAINT, "%s", diff_describe_evidence(diff));
    fputc('\n', output->file);
}

static void print_gate(const struct diff_view *view, const struct output *output)
{
    enum gate_verdict verdict = view->outcome->verdict;
    AUTO_FREE char *rule = diff_gate_describe(view);

    fputc('\n', output->file);
    output_line(output, INK_PLAIN, "%s", rule);
    if (view->outcome->rows.count)
        table_print(diff_gate_query(view), output);
    if (!isnan(view->gate->limit))
        output_line(output, verdict == GATE_FAIL ? INK_ALARM : INK_STRONG, "Verdict: %s",
                    gate_verdict_name(verdict));
}

void diff_table(const struct diff_view *view, const struct output *output)
{
    size_t count = view->diff->rows.count;

    print_heading(view, output);
    table_print(changes_query(view->diff, view->limit), output);
    if (view->limit && view->limit < count)
        output_line(output, INK_FAINT, "and %s more; --limit 0 shows all",
                    units_count(count - view->limit).text);
    if (view->gate)
        print_gate(view, output);
}

static void put_repetitions(struct json *json, double repetitions)
{
    json_number(json, "repetitions", repetitions > 0 ? repetitions : NAN);
}

static void put_side(struct json *json, const char *key, const struct diff_view *view,
                     enum side_index side)
{
    json_open_row(json, key);
    json_text(json, "path", view->session ? NULL : view->names[side]);
    json_text(json, "command", view->session ? view->names[side] : NULL);
    json_count(json, "runs", changes_runs_of(view->diff, side));
    put_repetitions(json, view->diff->sides[side].repetitions);
    json_flag(json, "complete", !view->diff->sides[side].incomplete_runs);
    json_close(json);
}

static void put_session(struct json *json, const struct diff_view *view)
{
    const struct diff_session *session = view->session;
    if (!session) {
        json_null(json, "run");
        return;
    }

    json_open_row(json, "run");
    json_text(json, "record", session->source);
    json_count(json, "pairs", changes_runs(view->diff));
    json_text(json, "stopped_by", stop_reasons[session->stopped_by].name);
    json_count(json, "elapsed", session->elapsed);
    json_number(json, "precision", session->precision);
    json_number(json, "margin", gate_margin(view->outcome));
    json_close(json);
}

static void put_gate(struct json *json, const struct diff_view *view)
{
    if (!view->gate) {
        json_null(json, "gate");
        return;
    }

    const struct gate_outcome *outcome = view->outcome;
    AUTO_FREE char *reason = diff_gate_explain(view);

    json_open_object(json, "gate");
    json_text(json, "measure", gate_measure_name(view->gate->measure));
    json_number(json, "limit", view->gate->limit);
    json_text(json, "verdict",
              isnan(view->gate->limit) ? NULL : gate_verdict_name(outcome->verdict));
    json_text(json, "reason", reason);
    json_count_if(json, "runs_needed", outcome->runs_needed, outcome->runs_needed);
    json_result(json, "rows", diff_gate_query(view));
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
    json_flag(&json, "paired", diff->is_paired);
    put_session(&json, view);
    json_members(&json, changes_query_total(diff));
    put_gate(&json, view);
    trust_put_warnings(&json, &(struct diagnostics){.warnings = diff->warnings});
    json_result(&json, "functions", changes_query(diff, view->limit));
    json_close(&json);
}
