#include "views/replay.h"

#include "cli/reading.h"

static bool show_replay(struct reading *reading, void *settings, struct error *error)
{
    struct pass *pass = &reading->pass;
    (void)settings;
    if (!pass_open(pass, reading, &reading->input.filter, OFFERS_TIMELINE, error))
        return false;

    struct replay *replay = replay_create(pass->stream->catalog, &reading->output);
    bool ok = pass_drain(pass, replay_sink(replay), true, error);
    replay_finish(replay);
    return ok;
}

static int run_replay(char **arguments)
{
    struct reading_plan plan = {&replay_command, .reads_one_file = true, .show = show_replay};
    return reading_run(&plan, arguments);
}

const struct command replay_command = {
    .name = "replay",
    .usage = "[FILE] [OPTIONS]",
    .summary = "every event, in order of time",
    .examples = "sonde replay --depth 3\n"
                "sonde replay --time 1ms..2ms --min-time 1us\n",
    .run = run_replay,
};
