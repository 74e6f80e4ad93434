#include "views/report/slowest.h"

#include "cli/reading.h"
#include "symbols/names.h"

#define USUAL_CALLS 10

static const struct option_spec slowest_options[] = {
    {"limit", 'n', OPTION_NUMBER, 0, "N", "calls; 0 for all (default: 10)"},
    {0},
};

static bool open_pass(struct reading *reading, struct error *error)
{
    pass_free(&reading->pass);
    return pass_open(&reading->pass, reading, &reading->input.filter, HAS_TIMELINE, error);
}

/* Samples time no calls, but what was recorded beside them may. */
static bool open_calls(struct reading *reading, struct error *error)
{
    struct input *input = &reading->input;

    input->needs_states = true;
    if (!open_pass(reading, error))
        return false;

    const struct track_choice *choice = &reading->pass.stream->choice;
    unsigned others = choice->all_kinds & (TRACK_BIT(TRACK_SYSCALLS) | TRACK_BIT(TRACK_INTERRUPTS));
    if (track_type_times_calls(choice->type))
        return true;

    if (others && input->track == TRACK_KINDS && input->show == SHOW_CPU) {
        input->track = others & TRACK_BIT(TRACK_SYSCALLS) ? TRACK_SYSCALLS : TRACK_INTERRUPTS;
        return open_pass(reading, error);
    }
    error_set(error, ERROR_UNSUPPORTED, "%s do not tell how long a call took",
              track_kind_name(choice->type->kind));
    return error_advise(error, "record with `sonde record calls`");
}

static bool explain_absence(const struct reading *reading, struct error *error)
{
    const struct catalog *catalog = reading->pass.stream->catalog;
    struct suggestion suggestion = {.word = reading->subject};

    vector_each(function, &catalog->functions) {
        if (function->name)
            suggestion_consider(&suggestion, function->name);
    }

    error_set(error, ERROR_NOT_FOUND, "no timed call matches '%s'", reading->subject);
    if (suggestion.best && suggestion.distance)
        return error_advise(error, "did you mean '%s'?", suggestion.best);
    return error_advise(error, "`sonde report` lists the functions that have calls");
}

/* Only the counted functions that were asked about matter here. */
static void warn_of_counted(struct catalog *catalog, const char *pattern)
{
    vector_each(function, &catalog->functions) {
        if (function->is_counted && function->name && name_matches(pattern, function->name))
            diagnostics_warn(diagnostics_of(catalog), "slowest-counted",
                             "only the first calls of {function} were timed, so a later one may "
                             "have been longer; record with --keep-timed",
                             function->name);
    }
}

static bool add_states(struct reading *reading, struct slowest *slowest, struct error *error)
{
    if (!(reading->pass.stream->choice.all_kinds & TRACK_BIT(TRACK_STATES)))
        return true;
    if (!open_pass(reading, error))
        return false;

    size_t tracks = 0;
    size_t functions = slowest->function_count;
    const struct catalog *catalog = slowest->catalog = reading->pass.stream->catalog;
    if (!pass_drain(&reading->pass, &slowest->states_sink, false, error))
        return false;

    vector_each(call, &slowest->calls)
        tracks = MAX(tracks, call->track + 1);
    if (catalog->tracks.count < tracks || catalog->functions.count < functions)
        return error_set(error, ERROR_MISMATCH, "the recording changed while it was read");

    slowest_end_states(slowest);
    return true;
}

static bool show_slowest(struct reading *reading, void *limit, struct error *error)
{
    struct pass *pass = &reading->pass;
    struct slowest slowest;
    if (!open_calls(reading, error))
        return false;

    slowest_start(&slowest, pass->stream->catalog, reading->subject, *(uint64_t *)limit,
                  reading->is_raw);
    bool ok = pass_drain(pass, &slowest.calls_sink, false, error);
    slowest_end_calls(&slowest);

    ok = ok && (slowest.count || explain_absence(reading, error)) &&
         add_states(reading, &slowest, error);
    if (ok) {
        warn_of_counted(pass->stream->catalog, reading->subject);
        (reading->is_json ? slowest_json : slowest_print)(&slowest, &pass->stream->choice,
                                                          &reading->output);
    }
    slowest_free(&slowest);
    return ok;
}

static int run_slowest(char **arguments)
{
    uint64_t limit = USUAL_CALLS;
    struct reading_plan plan = {&slowest_command, slowest_options,  &limit,
                                "FUNCTION",       .has_json = true, .show = show_slowest};

    return reading_run(&plan, arguments);
}

const struct command slowest_command = {
    .name = "slowest",
    .usage = "FUNCTION [FILE...] [OPTIONS]",
    .summary = "a function's longest calls, with their arguments and what they did",
    .examples = "sonde slowest parse\n"
                "sonde slowest 'handle_*' --limit 3 --thread 'worker*'\n"
                "sonde slowest openat --format json\n",
    .run = run_slowest,
};
