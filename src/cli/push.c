#include "cli/command.h"
#include "cli/console.h"
#include "cli/pushed_profile.h"
#include "os/files.h"
#include "os/time.h"
#include "push/spool.h"

#include <signal.h>
#include <sys/stat.h>

struct push_run {
    struct pyroscope *server;
    struct input *input;
    uint64_t accepted;
    bool has_errors;
    bool has_failed; /* the server has, so nothing more is tried */
};

static void note_outcome(struct push_run *run, enum push_outcome outcome, const struct error *error)
{
    if (outcome == PUSH_SKIPPED)
        return;

    run->accepted += outcome == PUSH_ACCEPTED;
    run->has_errors |= outcome != PUSH_ACCEPTED;
    run->has_failed = outcome == PUSH_FAILED;
    if (outcome != PUSH_ACCEPTED)
        console_error(error);
}

static void push_folder(struct push_run *run, const char *path)
{
    struct spool spool;
    struct error error;
    if (!spool_open(&spool, path, false, &error)) {
        note_outcome(run, PUSH_REFUSED, &error);
        return;
    }

    text_list names = spool_list(&spool);
    if (!names.count)
        console_say("%s has no unsent profiles; to push recordings, name the files", path);
    for (size_t i = 0; i < names.count && !run->has_failed; i++) {
        _Atomic uint64_t deadline = time_now() + PYROSCOPE_PATIENCE;
        note_outcome(run, spool_send(&spool, names.items[i], run->server, &deadline, &error),
                     &error);
    }
    text_list_free(&names);
    spool_close(&spool, false);
}

static void push_file(struct push_run *run, const char *path)
{
    enum push_outcome outcome = PUSH_REFUSED;
    struct pushed_profile profile;
    struct error error;

    input_switch_to(run->input, path);
    if (pushed_profile_read(&profile, run->input, console_caveats, &error)) {
        AUTO_FREE char *service = text_copy_bytes(path_base(path), strcspn(path_base(path), "."));
        AUTO_FREE char *query = pyroscope_query(run->server, service, NULL, profile.span);
        _Atomic uint64_t deadline = time_now() + PYROSCOPE_PATIENCE;

        outcome = pyroscope_send(run->server, query, bytes_over(profile.data, profile.size),
                                 &deadline, &error);
        if (outcome == PUSH_REFUSED)
            error_prefix(&error, "%s", path);
    }
    note_outcome(run, outcome, &error);
    free(profile.data);
}

static int push_all(struct pyroscope_settings *settings, struct input *input,
                    const text_list *operands)
{
    struct error error;
    struct stat status;
    if (operands->count < 2) {
        error_set(&error, ERROR_USAGE, "name the server's URL, and then files or folders");
        return command_misused(&push_command, &error);
    }

    if (!input_prepare(input, &(text_list){0}, &error))
        return console_error(&error);

    settings->url = operands->items[0];
    struct push_run run = {pyroscope_open(settings, &error), input};
    if (!run.server)
        return error.code == ERROR_USAGE ? command_misused(&push_command, &error)
                                         : console_error(&error);

    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 1; i < operands->count && !run.has_failed; i++) {
        const char *path = operands->items[i];
        if (operands->count > 2)
            console_say("pushing %s", path);
        if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
            push_folder(&run, path);
        else
            push_file(&run, path);
    }
    console_say("pushed %s profile%s", units_count(run.accepted).text, units_plural(run.accepted));

    pyroscope_close(run.server);
    return run.has_errors ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_push(char **arguments)
{
    struct command_line line = {.command = &push_command};
    struct pyroscope_settings settings = {0};
    struct input input;

    command_add_options(&line, "Options", pyroscope_options, &settings);
    input_start(&input, &line.groups);

    int status = command_parse(&line, arguments, OPERANDS_ANYWHERE);
    if (status == GO_ON)
        status = push_all(&settings, &input, &line.parsed.operands);
    input_free(&input);
    command_line_free(&line);
    return status;
}

static void explain_push(void)
{
    printf("\nA FILE is any profile that sonde reads. A FOLDER holds what `sonde record --push` "
           "could\n"
           "not send; those profiles keep their labels, and are deleted once they are accepted.\n"
           "If the server needs a token, put it in " PYROSCOPE_TOKEN_VARIABLE ".\n");
}

const struct command push_command = {
    .name = "push",
    .usage = "URL FILE|FOLDER... [OPTIONS]",
    .summary = "send profiles to a Pyroscope server",
    .examples = "sonde push http://localhost:4040 profile.sonde --label service_name=shop\n"
                "sonde push http://localhost:4040 profile.sonde.unsent\n",
    .explain = explain_push,
    .run = run_push,
};
