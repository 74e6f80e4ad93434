#include "views/report/diff_gate.h"

/* In percent. */
#define SMALLEST_SHOWN_GROWTH 0.1

char *diff_gate_describe(const struct diff_view *view)
{
    static const char *const subjects[] = {
        [GATE_ON_TOTAL] = "each function's total, with what it calls",
        [GATE_ON_SELF] = "each function's self time, without what it calls",
        [GATE_ON_RELATIVE] = "each function's total, relative to the rest of the program",
        [GATE_ON_CALLS] = "each function's calls",
        [GATE_ON_INSTRUCTIONS] = "each function's instructions, with what it calls",
    };
    const struct gate *gate = view->gate;
    const char *subject = gate->functions.count ? subjects[gate->measure] : "the whole program";

    if (isnan(gate->limit))
        return text_format("The change in %s:", subject);
    return text_format("The gate allows %g%% more in %s.", gate->limit, subject);
}

static char *subject_of(const struct gate *gate, const struct gate_row *row)
{
    static const char *const measures[] = {
        [GATE_ON_TOTAL] = "total",
        [GATE_ON_SELF] = "self time",
        [GATE_ON_RELATIVE] = "relative total",
        [GATE_ON_CALLS] = "calls",
        [GATE_ON_INSTRUCTIONS] = "instructions",
    };

    return row->name ? text_format("the %s of %s", measures[gate->measure], row->name)
                     : text_copy("the total");
}

static char *explain_failure(const struct gate *gate, const struct gate_row *row,
                             const char *subject)
{
    bool has_bounds = !row->is_exact && !isnan(row->bounds.low);

    if (row->change.base <= 0)
        return text_format("%s grew from nothing, which is above %g%%", subject, gate->limit);
    if (row->is_exact && row->growth < SMALLEST_SHOWN_GROWTH && gate->measure != GATE_ON_RELATIVE)
        return text_format("%s grew by %.0f of %.0f %s, which is above %g%%", subject,
                           row->change.added, row->change.base,
                           gate->measure == GATE_ON_CALLS ? "calls" : "instructions", gate->limit);
    return text_format("%s grew by %s%.1f%%, which is above %g%%", subject,
                       has_bounds ? "at least " : "", has_bounds ? row->bounds.low : row->growth,
                       gate->limit);
}

static char *explain_doubt(const struct diff_view *view, const struct gate_row *row,
                           const char *subject)
{
    uint64_t needed = view->outcome->runs_needed;
    if (row->is_blurred)
        return text_format("inconclusive: the verdict on %s depends on whether it called the code "
                           "under " STACK_TRUNCATED "; gate the whole program or use --measure "
                           "self, or record whole stacks with --stacks fp or with probes",
                           subject);

    char *text =
        isfinite(row->bounds.high)
            ? text_format("inconclusive: %s changed by between %+.1f%% and %+.1f%%, and the limit "
                          "is %g%%",
                          subject, row->bounds.low, row->bounds.high, view->gate->limit)
            : text_format("inconclusive: there is too little data to bound the change in %s",
                          subject);

    text_replace(&text, text_format("%s; deciding needs about %s runs of each side", text,
                                    units_count(needed).text));
    if (view->session) {
        double each = (double)view->session->elapsed / (double)changes_runs(view->diff);
        text_replace(&text, text_format("%s, or --duration %.0fs", text,
                                        ceil(each * (double)needed / SECOND)));
    }
    return text;
}

char *diff_gate_explain(const struct diff_view *view)
{
    const struct gate_outcome *outcome = view->outcome;
    if (outcome->obstacle || outcome->verdict == GATE_PASS || isnan(view->gate->limit))
        return text_copy(outcome->obstacle);

    const struct gate_row *worst = outcome->rows.items;
    AUTO_FREE char *subject = subject_of(view->gate, worst);
    return outcome->verdict == GATE_FAIL ? explain_failure(view->gate, worst, subject)
                                         : explain_doubt(view, worst, subject);
}

static struct cell amount_cell(const struct diff_view *view, double amount)
{
    if (view->gate->measure == GATE_ON_RELATIVE)
        return cell_share(amount, 1);
    return cell_measure(amount,
                        view->gate->measure == GATE_ON_CALLS ? UNIT_EVENTS : view->diff->unit);
}

static struct figure bounds_figure(const struct gate_row *row)
{
    struct figure figure = {"none"};

    if (row->is_exact)
        return (struct figure){"exact"};
    if (isfinite(row->bounds.high))
        snprintf(figure.text, sizeof(figure.text), "%+.1f%% to %+.1f%%", row->bounds.low,
                 row->bounds.high);
    return figure;
}

struct result diff_gate_query(const struct diff_view *view)
{
    struct result result = {.table_order = "* name"};
    bool is_judged = !isnan(view->gate->limit);

    vector_each(row, &view->outcome->rows) {
        result_add_row(&result);
        result_put(&result, "name", view->gate->functions.count ? "function" : NULL,
                   row->name ? cell_name(row->name) : cell_text(NULL));
        result_put(&result, "before", "before", amount_cell(view, row->change.base));
        result_put(&result, "after", "after", amount_cell(view, row->change.test));

        result_put(&result, NULL, "change",
                   cell_as_change(cell_share(row->change.added, row->change.base)));
        result_put(&result, NULL, "95% interval", cell_text(bounds_figure(row).text));
        result_put_in(&result, IN_JSON, "percent", cell_measure(row->growth, UNIT_EVENTS));
        result_put_in(
            &result, IN_JSON, "interval",
            cell_if(isfinite(row->bounds.high), cell_interval(row->bounds.low, row->bounds.high)));

        result_put(&result, "verdict", is_judged ? "verdict" : NULL,
                   cell_text(is_judged ? gate_verdict_name(row->verdict) : NULL));
        result_put(&result, "runs_needed", view->outcome->runs_needed ? "runs needed" : NULL,
                   cell_if(row->runs_needed, cell_count(row->runs_needed)));
        if (row->is_blurred) {
            result_put_in(&result, IN_JSON, "truncated", cell_flag(true));
            result_note(&result, "truncated stacks could hide a change");
        }
    }
    return result;
}
