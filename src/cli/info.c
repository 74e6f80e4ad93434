#include "views/report/info.h"

#include "cli/reading.h"

static bool show_info(struct reading *reading, void *settings, struct error *error)
{
    struct input *input = &reading->input;
    struct pass *pass = &reading->pass;
    struct event_counts counts;
    (void)settings;

    const struct format *format = input_recognise(input, 0, error);
    if (!format || !pass_open(pass, reading, &input->filter, 0, error))
        return false;

    event_counts_start(&counts);
    struct info info = {input->current.path,   format->name,          input->current.size,
                        pass->stream->catalog, &pass->stream->choice, &counts};
    bool ok = pass_drain(pass, &counts.sink, false, error);
    if (ok && reading->is_json)
        info_json(&info, &reading->output);
    else if (ok)
        info_print(&info, &reading->output);
    event_counts_free(&counts);
    return ok;
}

static int run_info(char **arguments)
{
    struct reading_plan plan = {&info_command, .has_json = true, .reads_one_file = true,
                                .takes_all_tracks = true, .show = show_info};

    return reading_run(&plan, arguments);
}

const struct command info_command = {
    .name = "info",
    .usage = "[FILE] [OPTIONS]",
    .summary = "how a profile was made, and what is in it",
    .examples = "sonde info\n"
                "sonde info profile.sonde --format json\n",
    .run = run_info,
};
