/* A diff as a comment on a pull request. Names, paths and commands appear only as code. */
#include "base/escape.h"
#include "views/render/markdown.h"
#include "views/report/diff_gate.h"

/* No line in the block starts with a backtick, so nothing in it can end it. */
static void print_as_text(FILE *file, const char *lead, const char *text)
{
    AUTO_FREE char *escaped = escape_text(text, ESCAPE_PLAIN);

    fprintf(file, "```text\n%s: %s\n```\n\n", lead, escaped);
}

static void print_gate(const struct diff_view *view, FILE *file)
{
    const struct gate_outcome *outcome = view->outcome;
    AUTO_FREE char *rule = diff_gate_describe(view);

    fprintf(file, "%s\n\n", rule);
    if (outcome->obstacle)
        print_as_text(file, "error", outcome->obstacle);
    else
        markdown_print(diff_gate_query(view), file);
}

static struct result query_sides(const struct diff_view *view)
{
    const struct diff *diff = view->diff;
    struct difference total = changes_of_total(diff);
    struct result result = {0};

    for (enum side_index side = 0; side < SIDES; side++) {
        result_add_row(&result);
        result_put(&result, NULL, "side", cell_text(side ? "after" : "before"));
        result_put(&result, NULL, "total",
                   cell_with_unit(cell_measure(side ? total.test : total.base, diff->unit)));
        result_put(&result, NULL, "runs", cell_count(changes_runs_of(diff, side)));
        result_put(&result, NULL, view->session ? "command" : "path", cell_name(view->names[side]));
        if (diff->sides[side].incomplete_runs)
            result_note(&result, "incomplete");
    }
    return result;
}

void diff_markdown(const struct diff_view *view, const struct output *output)
{
    const struct diff *diff = view->diff;
    FILE *file = output->file;
    AUTO_FREE char *change = diff_describe_total(diff);
    AUTO_FREE char *session = view->session ? diff_describe_session(view) : NULL;

    if (view->gate && !isnan(view->gate->limit))
        fprintf(file, "### Performance gate: %s\n\n", gate_verdict_name(view->outcome->verdict));
    else
        fputs("### Performance comparison\n\n", file);
    if (view->gate)
        print_gate(view, file);

    markdown_print(query_sides(view), file);
    fprintf(file, "The whole program changed by %s.\n", change);
    if (session)
        fprintf(file, "%s\n", session);
    if (diff->repetitions > 0)
        fprintf(file, "Figures are scaled to %g of the phases' repetitions.\n", diff->repetitions);
    fprintf(file, "%s\n\n", diff_describe_evidence(diff));

    markdown_print(changes_query(diff, view->limit), file);
    if (view->limit && view->limit < diff->rows.count)
        fprintf(file, "These are the largest changes among %s functions.\n\n",
                units_count(diff->rows.count).text);
    vector_each(warning, &diff->warnings)
        print_as_text(file, "warning", warning->text);
}
