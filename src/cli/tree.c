#include "cli/reading.h"
#include "views/report/call_tree.h"

/* Its value is an enum grouping, less one. */
static const struct option_spec tree_options[] = {
    {"by", 0, OPTION_CHOICE, 0, "thread|process", "a tree for each"},
    {0},
};

static bool show_tree(struct reading *reading, void *split, struct error *error)
{
    enum grouping grouping = (enum grouping)(*(const int *)split + 1);
    struct pass *pass = &reading->pass;

    reading->input.ignores_threads = grouping == GROUP_NOTHING;
    if (!pass_open(pass, reading, &reading->input.filter, HAS_STACKS, error) ||
        !pass_fold(pass, reading, grouping, error))
        return false;

    if (reading->is_json)
        call_tree_json(&pass->profile, &reading->output);
    else
        call_tree_print(&pass->profile, &reading->output);
    return true;
}

static int run_tree(char **arguments)
{
    int split = GROUP_NOTHING - 1;
    struct reading_plan plan = {
        &tree_command,    tree_options, &split, .has_json = true, .shows_only_totals = true,
        .show = show_tree};

    return reading_run(&plan, arguments);
}

const struct command tree_command = {
    .name = "tree",
    .usage = "[FILE...] [OPTIONS]",
    .summary = "where the time went, a call path a row",
    .examples = "sonde tree --depth 4\n"
                "sonde tree --focus parse --min-time 10us\n",
    .run = run_tree,
};
