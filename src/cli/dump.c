#include "file/dump.h"

#include "cli/reading.h"

static bool show_dump(struct reading *reading, void *settings, struct error *error)
{
    struct input *input = &reading->input;
    struct pass *pass = &reading->pass;
    struct dump dump;
    (void)settings;

    input->wants_stored_events = filter_is_empty(&input->filter) && input->track == TRACK_KINDS;
    const struct format *format = input_recognise(input, 0, error);
    if (!format)
        return false;

    /* Filters choose among events, and know nothing of packets. */
    if (format->dump && input->wants_stored_events &&
        (!format->has_packets || format->has_packets(&input->current)))
        return format->dump(&input->current, reading->output.file, error);

    if (!pass_open(pass, reading, &input->filter, 0, error))
        return false;
    dump_start(&dump, pass->stream, reading->output.file);
    return pass_drain(pass, &dump.sink, true, error);
}

static int run_dump(char **arguments)
{
    struct reading_plan plan = {&dump_command, .reads_one_file = true, .takes_all_tracks = true,
                                .show = show_dump};
    return reading_run(&plan, arguments);
}

const struct command dump_command = {
    .name = "dump",
    .usage = "[FILE] [OPTIONS]",
    .summary = "a file's packets or events, one on each line",
    .examples = "sonde dump\n"
                "sonde dump --time ..1ms\n",
    .run = run_dump,
};
