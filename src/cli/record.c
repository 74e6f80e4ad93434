#include "cli/background.h"
#include "cli/capturing.h"
#include "cli/console.h"
#include "cli/digest.h"
#include "cli/period_files.h"
#include "decode/table.h"
#include "file/ring.h"
#include "input/input.h"
#include "model/exit_status.h"

#include <sys/wait.h>
#include <unistd.h>

struct record_settings {
    struct capturing capturing;
    struct period_files files;
    bool in_background;
    bool is_quiet;
};

#define SETTING(member) offsetof(struct record_settings, member)

static const struct option_spec record_options[] = {
    {"output", 'o', OPTION_TEXT, SETTING(capturing.plan.destination.path), "FILE",
     "(default: " DEFAULT_RECORDING "); an existing file is kept as .old"},
    {"paused", 0, OPTION_FLAG, SETTING(capturing.plan.capture.starts_paused), NULL,
     "begin on `sonde control FILE resume`, or SIGUSR1; SIGUSR2 pauses"},
    {"max-size", 0, OPTION_SIZE, SETTING(capturing.plan.destination.max_size), "SIZE",
     "end the recording at this size"},
    {"ring", 0, OPTION_SIZE, SETTING(capturing.plan.destination.ring_size), "SIZE",
     "keep only the latest events, in this much memory"},
    {"snapshot-if", 0, OPTION_LIST, SETTING(capturing.plan.destination.snapshot_conditions),
     "GLOB>TIME", "with --ring, save it whenever such a function takes longer"},
    {"max-snapshots", 0, OPTION_COUNT, SETTING(capturing.plan.destination.max_snapshots), "N",
     "... at most this many times (default: 10)"},
    {"min-time", 0, OPTION_TIME, SETTING(capturing.plan.destination.min_time), "TIME",
     "keep only the calls that take at least this long"},
    {"summary", 0, OPTION_FLAG, SETTING(capturing.plan.destination.is_summary), NULL,
     "keep only the call tree"},
    {"terminate", 0, OPTION_FLAG, SETTING(capturing.plan.terminates), NULL,
     "end the command with the recording; otherwise it runs on"},
    {"background", 0, OPTION_FLAG, SETTING(in_background), NULL, "return once it is recording"},
    {"quiet", 'q', OPTION_FLAG, SETTING(is_quiet), NULL, "print only warnings and errors"},
    {0},
};

static const struct option_spec period_options[] = {
    {"every", 0, OPTION_TIME, SETTING(capturing.plan.rotation.period), "TIME",
     "start a new file this often, with the time in its name"},
    {"keep", 0, OPTION_COUNT, SETTING(files.kept.limit), "N",
     "delete all but the last N of the files that this recording writes"},
    {"push", 0, OPTION_TEXT, SETTING(files.push.url), "URL",
     "send each to a Pyroscope server, with any token in " PYROSCOPE_TOKEN_VARIABLE},
    {0},
};

static void add_count(char **text, uint64_t count, const char *noun)
{
    AUTO_FREE char *part =
        text_format("%s %s%s", units_count(count).text, noun, units_plural(count));

    text_append(text, " and ", part);
}

/* What the file holds, for the caller to free. Pushes and pops would mean nothing to a user. */
static char *describe_contents(const struct recorder *recorder)
{
    const struct destination *destination = &recorder->destination;
    const struct tally *tally = &destination->tally;
    char *counts = NULL;
    char *events = NULL;

    /* The tally is of all that was taken, and a ring or a size limit may have kept less. */
    bool is_partial =
        destination->writer.is_full || (destination->ring && ring_has_forgotten(destination->ring));
    bool is_raw = raw_decoder_find(recorder->plan.source->name);

    if (tally->has_samples && !is_raw)
        add_count(&counts, tally->samples, "sample");
    if (tally->has_syscalls && !is_raw)
        add_count(&counts, tally->syscalls, "system call");
    if (counts && !catalog_find_type(destination->catalog, TRACK_CALLS)) {
        if (is_partial)
            text_replace(&counts, text_format("part of %s", counts));
        return counts;
    }

    add_count(&events, destination->writer.event_count, "event");
    if (counts && !is_partial)
        text_replace(&events, text_format("%s, with %s,", events, counts));
    free(counts);
    return events;
}

static void describe_recording(const struct recorder *recorder, const struct period_files *files)
{
    const struct writer *writer = &recorder->destination.writer;
    const struct child_processes *children = &recorder->children;
    const char *path = recorder->plan.destination.path;
    AUTO_FREE char *contents = describe_contents(recorder);

    if (!children->is_running && WIFSIGNALED(children->status)) {
        struct message end = exit_status_describe(children->status);
        console_say("%s was %s", children->child.name, end.text);
        message_free(&end);
    }

    if (recorder->rotation && !files->last)
        console_say("its only file was deleted while it was being written");
    else if (recorder->rotation)
        console_say("wrote %s file%s, the last being %s", units_count(files->count).text,
                    units_plural(files->count), files->last);
    else if (recorder->plan.destination.is_summary)
        console_say("wrote a summary to %s (%s)", path, units_size(writer->size).text);
    else if (raw_decoder_find(recorder->plan.source->name) && !writer->event_count)
        console_say("wrote %s (%s), which is decoded when it is read", path,
                    units_size(writer->size).text);
    else
        console_say("wrote %s to %s (%s)", contents, path, units_size(writer->size).text);
    if (children->is_running && !recorder->plan.terminates)
        console_say("%s runs on, unrecorded", children->child.name);
}

/* A shell passes on the signal that killed its child as an exit code. */
static void advise_on_death(const struct recorder *recorder)
{
    struct capture *capture = recorder->capture;
    int signal = child_exit_code(recorder->children.status) - 128;
    const char *advice = capture->advise_on_signal && !recorder->children.is_running && signal > 0
                             ? capture->advise_on_signal(capture, signal)
                             : NULL;
    if (advice)
        console_say("%s", advice);
}

static int record_to_end(struct recorder *recorder, struct record_settings *settings)
{
    struct error error;

    period_files_start(&settings->files, recorder->plan.destination.path);
    bool ok = recorder_run(recorder, &error);
    period_files_finish(&settings->files, settings->is_quiet);
    if (ok && !settings->is_quiet)
        describe_recording(recorder, &settings->files);
    advise_on_death(recorder);
    if (recorder->destination.writer.is_full)
        console_say("%s reached --max-size, so the recording ended early",
                    recorder->plan.destination.path);
    console_caveats(recorder->capture->stream.catalog);
    if (!ok && recorder->rotation && error.code == ERROR_NO_SPACE)
        error_advise(&error, "make room, or keep fewer files with --keep");
    if (!ok)
        console_error(&error);
    else if (settings->capturing.automatic && !settings->is_quiet && !settings->in_background &&
             !recorder->rotation)
        digest_print(recorder->plan.destination.path);
    return capturing_status(recorder, ok);
}

static bool is_endless(const struct recorder_plan *plan)
{
    return !plan->capture.command && !plan->duration;
}

static int record(struct capturing *capturing)
{
    struct record_settings *settings = CONTAINER_OF(capturing, struct record_settings, capturing);
    const char *path = capturing->plan.destination.path;
    struct recorder recorder;
    struct error error;

    if (settings->in_background && strcmp(path, "-") == 0) {
        error_set(&error, ERROR_USAGE, "--background needs a file to write");
        return command_misused(&record_command, &error);
    }
    if (!period_files_open(&settings->files, &capturing->plan, &error)) {
        if (error.code == ERROR_USAGE)
            return command_misused(&record_command, &error);
        console_error(&error);
        return RECORDING_FAILED;
    }
    if (settings->in_background && !background_enter(path, &error)) {
        console_error(&error);
        return RECORDING_FAILED;
    }

    capturing->plan.publishes_at_once = settings->in_background;
    int status = recorder_start(&recorder, &capturing->plan, &error);
    if (status) {
        console_error(&error);
    } else {
        if (settings->in_background && !settings->is_quiet)
            console_say("recording in the background, as process %d", getpid());
        if (settings->in_background)
            background_ready();
        else if (capturing->automatic && !settings->is_quiet && is_endless(&capturing->plan))
            console_say("recording; Ctrl-C ends it");
        status = record_to_end(&recorder, settings);
    }
    recorder_free(&recorder);
    return status;
}

static int run_record(char **arguments)
{
    struct automatic automatic = {0};
    struct record_settings settings = {
        .capturing = {&record_command,
                      {NULL, record_options, &settings},
                      record,
                      &automatic,
                      {{"Continuous recording", period_options, &settings},
                       {NULL, pyroscope_options, &settings.files.push}}},
    };

    settings.capturing.plan.destination.path = DEFAULT_RECORDING;
    int status = capturing_run(&settings.capturing, arguments);
    period_files_free(&settings.files);
    automatic_free(&automatic);
    return status;
}

static void explain_record(void)
{
    printf("\nWith no source, it takes the best profile that is safe and that this user may take:\n"
           "samples and waits, and every call if the program has probes. It then says what matters "
           "most.\n");
    capturing_list_sources();
}

const struct command record_command = {
    .name = "record",
    .usage = "[SOURCE] [-o FILE] [OPTIONS] [-p PID | -- COMMAND...]",
    .summary = "capture a profile",
    .examples = "sonde record -- ./app\n"
                "sonde record -p 1234 --duration 10s\n"
                "sonde record calls -- ./app\n"
                "sonde record calls --delay 2s --duration 500ms -- ./server\n",
    .explain = explain_record,
    .run = run_record,
};
