#include "cli/reading.h"

#include "analysis/tree/adaptive.h"
#include "cli/console.h"
#include "os/heap.h"
#include "os/time.h"

#include <unistd.h>

/* What fits a screen, with the notes above and below it. */
#define TERMINAL_ROWS 30

static const struct option_spec json_options[] = {
    {"format", 0, OPTION_CHOICE, offsetof(struct reading, is_json), "table|json",
     "(default: table)"},
    {0},
};

static const struct option_spec row_options[] = {
    {"show-module", 0, OPTION_FLAG, offsetof(struct reading, output.shows_modules), NULL,
     "show each function's module as well as its line"},
    {0},
};

static const struct option_spec reading_options[] = {
    {"raw", 0, OPTION_FLAG, offsetof(struct reading, is_raw), NULL,
     "leave the probes' cost in any figures that are shown"},
    {0},
};

static bool check_capabilities(const struct track_type *type, unsigned needs, struct error *error)
{
    unsigned missing = needs & ~type->capabilities;

    if (missing & HAS_TIMELINE) {
        error_set(error, ERROR_UNSUPPORTED,
                  "this profile holds totals, and not each event with its time");
        return error_advise(error, "use `sonde report` or `sonde tree`, or record every event");
    }
    if (missing & HAS_STACKS) {
        error_set(error, ERROR_UNSUPPORTED, "this profile has no stacks, so callers are not known");
        return error_advise(error, "use `sonde report`, or record with stacks");
    }
    return !missing || error_set(error, ERROR_UNSUPPORTED,
                                 "this profile does not hold what this command shows");
}

uint64_t reading_row_limit(uint64_t given, bool is_table)
{
    if (given != ROWS_NOT_GIVEN)
        return given;
    return is_table && isatty(STDOUT_FILENO) ? TERMINAL_ROWS : 0;
}

bool pass_open(struct pass *pass, struct reading *reading, const struct filter *filter,
               unsigned needs, struct error *error)
{
    reading->input.wants_timeline = needs & HAS_TIMELINE;
    pass->stream = input_open(&reading->input, filter, error);
    return pass->stream && check_capabilities(pass->stream->choice.type, needs, error);
}

void pass_add_supplements(struct pass *pass, struct reading *reading)
{
    supplements_start(&pass->supplements, pass->stream, &reading->input.images, reading->is_raw);
    if (reading->input.wants_durations)
        durations_start(&pass->supplements.durations, pass->stream, reading->is_raw);
}

static bool is_out_of_time(const struct pass *pass)
{
    return (pass->deadline && time_now() > pass->deadline) ||
           (pass->is_cancelled && *pass->is_cancelled);
}

bool pass_drain(struct pass *pass, struct sink *sink, bool is_printing, struct error *error)
{
    struct stream *stream = pass->stream;
    bool shows_progress = !is_printing || !isatty(STDOUT_FILENO);
    enum step step;

    do {
        step = stream->step(stream, sink, error);
        if (shows_progress)
            console_progress("reading", stream->progress);
        if (step != STEP_END && is_out_of_time(pass)) {
            error_set(error, ERROR_LIMIT, "reading it takes too long");
            step = STEP_FAILED;
        }
    } while (step != STEP_END && step != STEP_FAILED && !ferror(stdout));

    console_end_progress();
    return step != STEP_FAILED;
}

bool pass_fold(struct pass *pass, const struct reading *reading, enum grouping grouping,
               struct error *error)
{
    struct tee tee;

    tee_start(&tee);
    forest_start(&pass->forest, pass->stream, grouping, reading->is_raw, &tee);
    supplements_join(&pass->supplements, &tee);
    tee_add(&tee, pass->listener);

    bool ok = pass_drain(pass, &tee.sink, false, error);
    tee_free(&tee);
    if (!ok)
        return false;

    forest_profile(&pass->forest, &pass->profile);
    adaptive_check(&pass->profile);
    supplements_finish(&pass->supplements, &pass->profile);
    if (pass->profile.tree->nodes.count == pass->profile.tree->groups.count &&
        !filter_is_empty(reading->input.active_filter))
        diagnostics_warn(diagnostics_of(pass->stream->catalog), "all-filtered",
                         "nothing passed the filters; without them, `sonde report` and `sonde "
                         "info` show what there is");
    return true;
}

void pass_free(struct pass *pass)
{
    supplements_free(&pass->supplements);
    profile_free(&pass->profile);
    forest_free(&pass->forest);
    if (pass->stream)
        pass->stream->close(pass->stream);
    *pass = (struct pass){0};
}

static bool check_line(const struct reading_plan *plan, struct reading *reading,
                       text_list *operands, struct error *error)
{
    const struct input *input = &reading->input;
    bool makes_files =
        plan->makes_files && plan->makes_files(plan->settings, &reading->input.filter);

    if (makes_files && operands->count) {
        error_set(error, ERROR_USAGE, "'%s' is not part of any option", operands->items[0]);
        return error_advise(error, "put quotes around a command that has arguments");
    }
    if (plan->subject && !operands->count && !makes_files)
        return error_set(error, ERROR_USAGE, "which %s?", plan->subject);
    if (plan->subject && !makes_files) {
        reading->subject = operands->items[0];
        vector_remove(operands, 0);
    }
    if (plan->needs_file && operands->count != 1 && !makes_files)
        return error_set(error, ERROR_USAGE, "it takes %s", plan->command->usage);
    if (plan->reads_one_file && operands->count > 1)
        return error_set(error, ERROR_USAGE, "`sonde %s` reads one file at a time",
                         plan->command->name);
    if (plan->reads_states && (input->track != TRACK_KINDS || input->show != SHOW_CPU))
        return error_set(error, ERROR_USAGE, "`sonde %s` takes no --track or --show",
                         plan->command->name);
    if (input->show != SHOW_CPU && input->track != TRACK_KINDS && input->track != TRACK_STATES) {
        error_set(error, ERROR_USAGE, "--show chooses its own tracks");
        return error_advise(error, "leave out --track");
    }
    return filter_parse(&reading->input.filter, error) &&
           (!plan->check || plan->check(plan->settings, error));
}

static int run_parsed(const struct reading_plan *plan, struct reading *reading, text_list *operands)
{
    struct error error;
    if (!check_line(plan, reading, operands, &error))
        return command_misused(plan->command, &error);

    reading->input.is_raw = reading->is_raw;
    bool ok = input_prepare(&reading->input, operands, &error) &&
              plan->show(reading, plan->settings, &error);
    if (reading->pass.stream)
        console_caveats(reading->pass.stream->catalog);
    return ok ? reading->status : console_error(&error);
}

int reading_run(const struct reading_plan *plan, char **arguments)
{
    struct command_line line = {.command = plan->command};
    struct reading reading = {.output = console_results()};

    command_add_options(&line, "Options", plan->has_json ? json_options : NULL, &reading);
    command_add_options(&line, line.groups.count ? NULL : "Options", plan->options, plan->settings);
    command_add_options(&line, NULL, plan->has_function_rows ? row_options : NULL, &reading);
    command_add_options(&line, line.groups.count ? NULL : "Options", reading_options, &reading);
    command_add_options(&line, "Filters", plan->has_no_filters ? NULL : filter_options,
                        &reading.input.filter);
    command_add_options(&line, "Recording", plan->recording_options, plan->settings);
    input_start(&reading.input, &line.groups);
    heap_use_huge_pages();
    reading.input.wants_only_totals = plan->shows_only_totals;
    reading.input.wants_all_tracks = plan->takes_all_tracks;
    reading.input.ignores_threads = plan->shows_only_totals;

    int status = command_parse(&line, arguments, OPERANDS_ANYWHERE);
    if (status == GO_ON)
        status = run_parsed(plan, &reading, &line.parsed.operands);

    pass_free(&reading.pass);
    command_line_free(&line);
    input_free(&reading.input);
    return status;
}
