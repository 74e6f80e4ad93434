#include "cli/reading.h"
#include "views/report/annotation.h"

static const struct option_spec annotate_options[] = {
    {"all", 0, OPTION_FLAG, 0, NULL, "also show the lines and instructions that have no samples"},
    {0},
};

static bool show_annotation(struct reading *reading, void *shows_all, struct error *error)
{
    struct pass *pass = &reading->pass;
    struct listings listings;

    reading->input.wants_blocks = true;
    if (!pass_open(pass, reading, &reading->input.filter, 0, error))
        return false;

    const struct track_type *type = pass->stream->choice.type;
    if (!track_type_is_sampled(type) && !(type->capabilities & (HAS_BLOCKS | HAS_BLOCK_TOTALS))) {
        error_set(error, ERROR_UNSUPPORTED,
                  "this profile says which functions ran, but not which instructions");
        return error_advise(error, "annotate needs samples, as from `sonde record samples`, or an "
                                   "Intel PT trace that was not imported");
    }

    if (type->capabilities & HAS_BLOCKS && reading->input.unit != UNITS &&
        type->unit != UNIT_INSTRUCTIONS) {
        error_set(error, ERROR_UNSUPPORTED,
                  "a trace tells how often each instruction ran, not how long it took");
        return error_advise(error, "leave out --unit");
    }

    listings_start(&listings, pass->stream->catalog, reading->subject);
    pass->listener = &listings.spots.sink;
    bool ok = pass_fold(pass, reading, GROUP_NOTHING, error) &&
              listings_make(&listings, &pass->profile, &reading->input.images, error);
    if (ok && reading->is_json)
        annotation_json(&listings, &pass->profile, &reading->output);
    else if (ok)
        annotation_print(&listings, &pass->profile, *(const bool *)shows_all, &reading->output);

    listings_free(&listings);
    return ok;
}

static int run_annotate(char **arguments)
{
    bool shows_all = false;
    struct reading_plan plan = {
        &annotate_command,      annotate_options,      &shows_all,
        .has_json = true,       .subject = "function", .shows_only_totals = true,
        .show = show_annotation};

    return reading_run(&plan, arguments);
}

const struct command annotate_command = {
    .name = "annotate",
    .usage = "FUNCTION [FILE...] [OPTIONS]",
    .summary = "a function's source and instructions, each with its share",
    .examples = "sonde annotate parse\n"
                "sonde annotate ntt capture.bin --elf fw.elf\n",
    .run = run_annotate,
};
