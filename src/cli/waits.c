#include "views/report/waits.h"

#include "cli/reading.h"

/* Each takes several lines. */
#define TABLE_GROUPS 5

struct waits_settings {
    bool shows_idle;
    uint64_t limit;
    struct filter filter; /* the reading's, less what the analysis applies itself */
};

#define SETTING(member) offsetof(struct waits_settings, member)

static const struct option_spec waits_options[] = {
    {"all", 'a', OPTION_FLAG, SETTING(shows_idle), NULL, "also the waits of idle threads"},
    {"limit", 'n', OPTION_NUMBER, SETTING(limit), "N",
     "entries; 0 for all (default: in a table, the 5 largest)"},
    {0},
};

static bool open_states(struct reading *reading, struct waits_settings *settings,
                        struct error *error)
{
    struct input *input = &reading->input;

    settings->filter = filter_for_waits(&input->filter);
    input->track = TRACK_STATES;
    if (!pass_open(&reading->pass, reading, &settings->filter, 0, error))
        return false;
    if (reading->pass.stream->choice.type->capabilities & HAS_TIMELINE)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "this profile holds totals, and not each wait");
    return error_advise(error, "use `sonde tree --show waits`, or record without --summary");
}

static bool show_waits(struct reading *reading, void *untyped, struct error *error)
{
    struct waits_settings *settings = untyped;
    const struct filter *filter = &reading->input.filter;
    struct pass *pass = &reading->pass;
    if (!open_states(reading, settings, error))
        return false;

    struct wait_profile *waits = wait_profile_create(
        pass->stream->catalog,
        &(struct wait_selection){&filter->threads, &filter->focus, filter->min_time});
    bool ok = pass_drain(pass, &waits->intervals.sink, false, error);
    if (ok) {
        bool is_brief = settings->limit == ROWS_NOT_GIVEN;
        struct waits_view view = {waits, &pass->stream->choice, settings->shows_idle,
                                  settings->limit, is_brief};

        if (is_brief)
            view.limit = reading->is_json || settings->shows_idle ? 0 : TABLE_GROUPS;
        pass->stream->choice.is_fixed = true;
        wait_profile_finish(waits);
        if (!waits->ranking.count &&
            !(pass->stream->choice.type->capabilities & HAS_ONLY_RUNNING) &&
            !filter_is_empty(filter))
            diagnostics_warn(diagnostics_of(pass->stream->catalog), "all-filtered",
                             "no wait passed the filters");
        (reading->is_json ? waits_json : waits_print)(&view, &reading->output);
    }
    wait_profile_free(waits);
    return ok;
}

static int run_waits(char **arguments)
{
    struct waits_settings settings = {.limit = ROWS_NOT_GIVEN};
    struct reading_plan plan = {&waits_command,   waits_options,        &settings,
                                .has_json = true, .reads_states = true, .show = show_waits};

    return reading_run(&plan, arguments);
}

const struct command waits_command = {
    .name = "waits",
    .usage = "[FILE...] [OPTIONS]",
    .summary = "where threads waited, and for whom",
    .examples = "sonde waits\n"
                "sonde waits --all --thread 'worker*'\n"
                "sonde waits --min-time 10ms --format json\n",
    .run = run_waits,
};
