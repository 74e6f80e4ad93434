#include "analysis/tree/flat.h"
#include "cli/reading.h"
#include "symbols/names.h"
#include "views/report/annotation.h"

struct annotate_sink {
    struct hot_spots spots;
    const char *pattern;
};

static bool is_wanted(struct hot_spots *spots, uint32_t function)
{
    struct spare_name spare;

    return name_matches(CONTAINER_OF(spots, struct annotate_sink, spots)->pattern,
                        catalog_function_name(spots->catalog, function, &spare));
}

/* Of several functions that match, those that cannot be shown are only a warning. */
static bool make_listings(struct reading *reading, const struct hot_spots *spots,
                          listing_list *listings, struct error *error)
{
    struct catalog *catalog = reading->pass.stream->catalog;
    row_list rows = {0};
    if (!flat_find(&reading->pass.profile, reading->subject, &rows, error))
        return false;

    vector_each(row, &rows) {
        struct listing listing;
        if (listing_make(&listing, row->function, spots, catalog, &reading->input.images, error)) {
            vector_push(listings, listing);
            continue;
        }
        if (rows.count > 1)
            diagnostics_warn(diagnostics_of(catalog), "function-unlisted", "{reason}",
                             error->cause);
        listing_free(&listing);
    }
    vector_free(&rows);
    return listings->count;
}

static bool show_annotation(struct reading *reading, void *settings, struct error *error)
{
    struct pass *pass = &reading->pass;
    struct annotate_sink listener = {.pattern = reading->subject};
    listing_list listings = {0};
    (void)settings;

    reading->input.wants_blocks = true;
    if (!pass_open(pass, reading, &reading->input.filter, 0, error))
        return false;

    const struct track_type *type = pass->stream->choice.type;
    if (!track_type_is_sampled(type) && !(type->capabilities & HAS_BLOCKS)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "this profile knows functions, and not the instructions in them");
        return error_advise(error, "annotate needs samples, as from `sonde record samples`, or an "
                                   "Intel PT trace that was not imported");
    }

    if (type->capabilities & HAS_BLOCKS && reading->input.unit != UNITS &&
        type->unit != UNIT_INSTRUCTIONS) {
        error_set(error, ERROR_UNSUPPORTED,
                  "a trace tells how often each instruction ran, not how long it took");
        return error_advise(error, "leave out --unit");
    }

    hot_spots_start(&listener.spots);
    listener.spots.is_wanted = is_wanted;
    listener.spots.catalog = pass->stream->catalog;
    pass->listener = &listener.spots.sink;
    bool ok = pass_fold(pass, reading, GROUP_NOTHING, error) &&
              make_listings(reading, &listener.spots, &listings, error);
    if (ok && reading->is_json)
        annotation_json(&listings, &pass->profile, &reading->output);
    else if (ok)
        annotation_print(&listings, &pass->profile, &reading->output);

    vector_each(listing, &listings)
        listing_free(listing);
    vector_free(&listings);
    hot_spots_free(&listener.spots);
    return ok;
}

static int run_annotate(char **arguments)
{
    struct reading_plan plan = {&annotate_command, .has_json = true, .subject = "function",
                                .shows_only_totals = true, .show = show_annotation};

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
