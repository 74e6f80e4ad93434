#include "cli/reading.h"
#include "views/report/call_tree.h"

enum tree_split {
    TREE_WHOLE = -1,
    TREE_BY_THREAD,
    TREE_BY_PROCESS,
    TREE_BY_MODULE,
};

struct tree_settings {
    int split;
};

#define SETTING(member) offsetof(struct tree_settings, member)

static const struct option_spec tree_options[] = {
    {"by", 0, OPTION_CHOICE, SETTING(split), "thread|process|module",
     "a tree for each, or one of modules"},
    {0},
};

static bool show_tree(struct reading *reading, void *untyped, struct error *error)
{
    const struct tree_settings *settings = untyped;
    enum grouping grouping = settings->split == TREE_BY_THREAD    ? GROUP_THREAD
                             : settings->split == TREE_BY_PROCESS ? GROUP_PROCESS
                                                                  : GROUP_NOTHING;
    struct pass *pass = &reading->pass;

    reading->input.ignores_threads = grouping == GROUP_NOTHING;
    reading->input.filter.groups_modules = settings->split == TREE_BY_MODULE;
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
    struct tree_settings settings = {.split = TREE_WHOLE};
    struct reading_plan plan = {
        &tree_command,    tree_options, &settings, .has_json = true, .shows_only_totals = true,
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
