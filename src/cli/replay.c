#include "views/replay/replay.h"

#include "analysis/tree/distortion.h"
#include "cli/console.h"
#include "cli/reading.h"

static const struct option_spec replay_options[] = {
    {"instructions", 0, OPTION_FLAG, offsetof(struct replay_plan, shows_instructions), NULL,
     "each instruction and source line too, of a processor trace"},
    {"fold", 0, OPTION_FLAG, offsetof(struct replay_plan, folds), NULL,
     "show lines that repeat once, with a count"},
    {0},
};

/* Where there are probes, the calls are added up too, to tell whether those distort them. */
static bool drain_and_check(struct reading *reading, struct sink *sink, struct error *error)
{
    struct pass *pass = &reading->pass;
    const struct track_type *type = pass->stream->choice.type;
    if (type->kind != TRACK_CALLS)
        return pass_drain(pass, sink, true, error);

    struct tee tee;
    tee_start(&tee);
    tee_add(&tee, sink);
    forest_start(&pass->forest, pass->stream, GROUP_NOTHING, reading->is_raw, &tee);

    bool ok = pass_drain(pass, &tee.sink, true, error);
    tee_free(&tee);
    forest_profile(&pass->forest, &pass->profile);
    distortion_check(&pass->profile);
    return ok;
}

static bool show_replay(struct reading *reading, void *settings, struct error *error)
{
    struct pass *pass = &reading->pass;
    struct replay_plan *plan = settings;

    reading->input.wants_steps = true;
    reading->input.wants_blocks = plan->shows_instructions;
    if (!pass_open(pass, reading, &reading->input.filter, HAS_TIMELINE, error))
        return false;

    if (plan->shows_instructions && !(pass->stream->choice.type->capabilities & HAS_BLOCKS)) {
        error_set(error, ERROR_UNSUPPORTED, "this profile does not say which instructions ran");
        return error_advise(error, "a trace from `sonde record pt` does");
    }

    console_tracks(&pass->stream->choice);
    plan->images = &reading->input.images;
    struct replay *replay = replay_create(pass->stream, plan, &reading->output);
    bool ok = drain_and_check(reading, replay_sink(replay), error);
    replay_finish(replay);
    return ok;
}

static int run_replay(char **arguments)
{
    struct replay_plan settings = {0};
    struct reading_plan plan = {&replay_command, replay_options, &settings, .reads_one_file = true,
                                .show = show_replay};
    return reading_run(&plan, arguments);
}

const struct command replay_command = {
    .name = "replay",
    .usage = "[FILE] [OPTIONS]",
    .summary = "every event, in order of time",
    .examples = "sonde replay --depth 3\n"
                "sonde replay --time 1ms..2ms --min-time 1us\n"
                "sonde replay perf.data --instructions --fold --focus parse\n",
    .run = run_replay,
};
