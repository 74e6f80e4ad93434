#include "cli/reading.h"
#include "views/call_tree.h"

struct tree_settings {
    int is_json;
    int split; /* an enum grouping, less one */
};

static const struct option_spec tree_options[] = {
    {"format", 0, OPTION_CHOICE, offsetof(struct tree_settings, is_json), "table|json",
     "(default: table)"},
    {"by", 0, OPTION_CHOICE, offsetof(struct tree_settings, split), "thread|process",
     "a tree for each"},
    {0},
};

static bool show_tree(struct reading *reading, void *untyped, struct error *error)
{
    const struct tree_settings *settings = untyped;
    struct pass *pass = &reading->pass;

    if (!pass_open(pass, reading, &reading->input.filter, OFFERS_STACKS, error) ||
        !pass_fold(pass, reading, (enum grouping)(settings->split + 1), error))
        return false;

    if (settings->is_json)
        call_tree_json(&pass->profile, &reading->output);
    else
        call_tree_print(&pass->profile, &reading->output);
    return true;
}

static int run_tree(char **arguments)
{
    struct tree_settings settings = {.split = GROUP_NOTHING - 1};
    struct reading_plan plan = {&tree_command, tree_options, &settings, .show = show_tree};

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
