#include "cli/background.h"
#include "cli/command.h"
#include "cli/console.h"
#include "input/input.h"
#include "input/table.h"
#include "recorder/recorder.h"

#include <sys/wait.h>
#include <unistd.h>

struct record_settings {
    struct recorder_plan plan;
    struct library library;
    struct account account;
    const char *user;
    bool in_background;
    bool is_quiet;
};

#define SETTING(member) offsetof(struct record_settings, member)

static const struct option_spec record_options[] = {
    {"output", 'o', OPTION_TEXT, SETTING(plan.destination.path), "FILE",
     "(default: " DEFAULT_RECORDING "); one that is there is kept as .old"},
    {"duration", 0, OPTION_TIME, SETTING(plan.duration), "TIME",
     "end the recording after this long"},
    {"delay", 0, OPTION_TIME, SETTING(plan.delay), "TIME", "begin it after this long"},
    {"paused", 0, OPTION_FLAG, SETTING(plan.capture.starts_paused), NULL,
     "begin on `sonde control FILE resume`, or SIGUSR1; SIGUSR2 pauses"},
    {"max-size", 0, OPTION_SIZE, SETTING(plan.destination.max_size), "SIZE",
     "end the recording at this size"},
    {"ring", 0, OPTION_SIZE, SETTING(plan.destination.ring_size), "SIZE",
     "keep only the latest events, in this much memory"},
    {"summary", 0, OPTION_FLAG, SETTING(plan.destination.is_summary), NULL,
     "keep only the call tree"},
    {"terminate", 0, OPTION_FLAG, SETTING(plan.terminates), NULL,
     "end the command with the recording; otherwise it runs on"},
    {"background", 0, OPTION_FLAG, SETTING(in_background), NULL, "return once it is recording"},
    {"run-as", 0, OPTION_TEXT, SETTING(user), "USER", "run the command as this user"},
    {"quiet", 'q', OPTION_FLAG, SETTING(is_quiet), NULL, "print only warnings and errors"},
    {0},
};

static void notify(const char *text)
{
    console_say("%s", text);
}

static void describe_recording(const struct recorder *recorder)
{
    const struct writer *writer = &recorder->destination.writer;
    const struct family *family = &recorder->family;
    const char *path = recorder->plan.destination.path;

    if (!family->is_running && WIFSIGNALED(family->status)) {
        char *end = family_describe_end(family);
        console_say("%s was %s", family->child.name, end);
        free(end);
    }

    if (recorder->plan.destination.is_summary)
        console_say("wrote a summary to %s (%s)", path, units_size(writer->size).text);
    else
        console_say("wrote %s event%s to %s (%s)", units_count(writer->event_count).text,
                    units_plural(writer->event_count), path, units_size(writer->size).text);
    if (family->is_running && !recorder->plan.terminates)
        console_say("%s runs on, unrecorded", family->child.name);
}

static int record_to_end(struct recorder *recorder, const struct record_settings *settings)
{
    struct error error;

    bool ok = recorder_run(recorder, &error);
    if (ok && !settings->is_quiet)
        describe_recording(recorder);
    if (recorder->destination.writer.is_full)
        console_say("%s reached --max-size, so the recording ended early",
                    settings->plan.destination.path);
    console_caveats(recorder->capture->stream.catalog);
    if (!ok)
        console_error(&error);

    /* A command that failed before it got to any probe has its own story to tell. */
    int status = recorder_wait(recorder);
    return ok || (recorder->found_nothing && status) ? status : RECORDING_FAILED;
}

static bool prepare(struct record_settings *settings, struct error *error)
{
    struct recorder_plan *plan = &settings->plan;

    plan->capture.account = settings->user ? &settings->account : NULL;
    plan->publishes_at_once = settings->in_background;
    return (!settings->user || account_find(settings->user, &settings->account, error)) &&
           library_load(&settings->library, error) &&
           (!settings->in_background || background_enter(plan->destination.path, error));
}

static int record(struct record_settings *settings)
{
    struct recorder recorder;
    struct error error;
    if (!prepare(settings, &error)) {
        console_error(&error);
        return RECORDING_FAILED;
    }

    int status = recorder_start(&recorder, &settings->plan, &error);
    if (status) {
        console_error(&error);
    } else {
        if (settings->in_background && !settings->is_quiet)
            console_say("recording in the background, as process %d", getpid());
        if (settings->in_background)
            background_ready();
        status = record_to_end(&recorder, settings);
    }
    recorder_free(&recorder);
    return status;
}

static bool check(const struct record_settings *settings, struct error *error)
{
    const struct recorder_plan *plan = &settings->plan;

    if (!plan->source) {
        error_set(error, "which source?");
        return error_advise(error, "name it first, as in: sonde record calls -- ./app");
    }
    if (plan->delay && plan->capture.starts_paused)
        return error_set(error, "--delay and --paused do not go together");
    if (settings->user && !plan->capture.command)
        return error_set(error, "--run-as needs a command to run");
    if (settings->in_background && strcmp(plan->destination.path, "-") == 0)
        return error_set(error, "--background needs a file to write");
    return destination_check(&plan->destination, error) &&
           plan->source->check(plan->settings, &plan->capture, error);
}

static int parse_and_record(const struct source *source, char **arguments)
{
    struct command command = record_command;
    struct command_line line = {.command = &command};
    void *source_settings = memory_zeroed(1, source ? source->settings_size + 1 : 1);
    char *name = source ? text_format("record %s", source->name) : NULL;
    struct record_settings settings = {
        .plan.source = source,
        .plan.settings = source_settings,
        .plan.capture = {.library = &settings.library, .notify = notify},
        .plan.destination.path = DEFAULT_RECORDING,
    };
    struct error error;

    if (source) {
        command =
            (struct command){name, "[OPTIONS] [-- COMMAND...]", source->summary, source->examples};
        command_add_options(&line, "Options", source->options, source_settings);
    }
    command_add_options(&line, "Options of every source", record_options, &settings);
    command_add_options(&line, "Symbols", symbol_search_options, &settings.library.search);

    int status = command_parse(&line, arguments, OPERANDS_ARE_COMMAND);
    settings.plan.capture.command = line.parsed.command;
    if (status == GO_ON)
        status = check(&settings, &error) ? record(&settings) : command_misused(&command, &error);

    command_line_free(&line);
    library_free(&settings.library);
    account_free(&settings.account);
    free(source_settings);
    free(name);
    return status;
}

static int run_record(char **arguments)
{
    struct error error;
    if (!arguments[0] || arguments[0][0] == '-')
        return parse_and_record(NULL, arguments);

    const struct source *source = table_find_source(arguments[0], &error);
    return source ? parse_and_record(source, arguments + 1)
                  : command_misused(&record_command, &error);
}

static void list_sources(void)
{
    printf("\nSources, each with more under `sonde record SOURCE --help`:\n");
    for (const struct source *const *source = source_table; *source; source++)
        printf("  %-10s%s\n", (*source)->name, (*source)->summary);
}

const struct command record_command = {
    .name = "record",
    .usage = "SOURCE [-o FILE] [OPTIONS] [-- COMMAND...]",
    .summary = "capture a profile",
    .examples = "sonde record calls -- ./app\n"
                "sonde record calls --delay 2s --duration 500ms -- ./server\n",
    .explain = list_sources,
    .run = run_record,
};
