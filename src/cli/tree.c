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
    const char *min_share;
    double min_percent; /* from that */
};

#define SETTING(member) offsetof(struct tree_settings, member)

static const struct option_spec tree_options[] = {
    {"by", 0, OPTION_CHOICE, SETTING(split), "thread|process|module",
     "a tree for each thread or process, or one tree of modules"},
    {"min-share", 0, OPTION_TEXT, SETTING(min_share), "PERCENT",
     "leave out paths with a smaller share of the total"},
    {0},
};

static bool check_tree(void *untyped, struct error *error)
{
    struct tree_settings *settings = untyped;
    if (!settings->min_share)
        return true;

    if (!units_parse_percent(settings->min_share, &settings->min_percent, error))
        return error_prefix(error, "--min-share");
    return settings->min_percent <= 100 ||
           error_set(error, ERROR_USAGE, "--min-share: no path has more than 100%%");
}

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
        call_tree_json(&pass->profile, settings->min_percent, &reading->output);
    else
        call_tree_print(&pass->profile, settings->min_percent, &reading->output);
    return true;
}

static int run_tree(char **arguments)
{
    struct tree_settings settings = {.split = TREE_WHOLE};
    struct reading_plan plan = {&tree_command,
                                tree_options,
                                &settings,
                                .has_json = true,
                                .shows_only_totals = true,
                                .has_function_rows = true,
                                .check = check_tree,
                                .show = show_tree};

    return reading_run(&plan, arguments);
}

const struct command tree_command = {
    .name = "tree",
    .usage = "[FILE...] [OPTIONS]",
    .summary = "where the time went, with a row for each call path",
    .examples = "sonde tree --depth 4\n"
                "sonde tree --min-share 1%\n"
                "sonde tree --focus parse --min-time 10us\n",
    .run = run_tree,
};
