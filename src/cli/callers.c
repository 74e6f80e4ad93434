#include "views/report/callers.h"

#include "cli/reading.h"

static bool show_callers(struct reading *reading, void *settings, struct error *error)
{
    struct pass *pass = &reading->pass;
    AUTO_FREE row_list rows = {0};
    (void)settings;

    if (!pass_open(pass, reading, &reading->input.filter, HAS_STACKS, error) ||
        !pass_fold(pass, reading, GROUP_NOTHING, error) ||
        !flat_find(&pass->profile, reading->subject, &rows, error))
        return false;

    if (reading->is_json)
        callers_json(&pass->profile, &rows, &reading->output);
    else
        callers_print(&pass->profile, &rows, &reading->output);
    return true;
}

static int run_callers(char **arguments)
{
    struct reading_plan plan = {&callers_command,          .has_json = true,
                                .subject = "function",     .shows_only_totals = true,
                                .has_function_rows = true, .show = show_callers};

    return reading_run(&plan, arguments);
}

const struct command callers_command = {
    .name = "callers",
    .usage = "FUNCTION [FILE...] [OPTIONS]",
    .summary = "who calls a function, and whom it calls",
    .examples = "sonde callers parse\n"
                "sonde callers 'parse*' --format json\n",
    .run = run_callers,
};
