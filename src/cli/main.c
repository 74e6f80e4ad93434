#include "cli/command.h"
#include "cli/compiler_names.h"
#include "cli/console.h"
#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &cc_command,     &record_command,  &control_command, &top_command,   &report_command,
    &tree_command,   &callers_command, &slowest_command, &waits_command, &annotate_command,
    &diff_command,   &replay_command,  &info_command,    &dump_command,  &view_command,
    &export_command, &import_command,  &push_command,    &bench_command, &archive_command,
    &doctor_command,
};

static void print_overview(FILE *file)
{
    fputs("sonde: a profiler for the places that ordinary profilers do not reach\n\n"
          "Usage: sonde COMMAND [OPTIONS]\n\nCommands:\n",
          file);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(file, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  sonde record -- ./app\n"
          "  sonde cc gcc -O2 -g app.c -o app\n"
          "  sonde record calls -- ./app\n"
          "  sonde report\n\n"
          "`sonde COMMAND --help` says more.\n",
          file);
}

static int refuse_absent(const struct command *command)
{
    struct error error;

    error_set(&error, ERROR_NOT_BUILT, "this build only reads recordings, so it has no `sonde %s`",
              command->name);
    error_advise(&error, "use one that was built with Meson's -Dcapture=true");
    console_error(&error);
    return EXIT_USAGE;
}

static int run_command(const char *name, char **arguments)
{
    struct suggestion suggestion = {.word = name};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i]->run ? commands[i]->run(arguments) : refuse_absent(commands[i]);
        suggestion_consider(&suggestion, commands[i]->name);
    }

    error_set(&error, ERROR_USAGE, "there is no command '%s'", name);
    if (suggestion.best)
        error_advise(&error, "did you mean `sonde %s`?", suggestion.best);
    else
        error_advise(&error, "`sonde --help` lists them");
    console_error(&error);
    return EXIT_USAGE;
}

static int dispatch(char **arguments)
{
    const char *first = arguments[0];
    if (!first) {
        print_overview(stderr);
        return EXIT_USAGE;
    }

    bool wants_help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    if (wants_help && arguments[1])
        return run_command(arguments[1],
                           (char *[]){arguments[2] ? arguments[2] : "-h", "-h", NULL});
    if (wants_help)
        print_overview(stdout);
    else if (strcmp(first, "--version") == 0)
        puts("sonde " SONDE_VERSION);
    else
        return run_command(first, arguments + 1);
    return EXIT_SUCCESS;
}

/* Otherwise the first file that is opened would take a standard stream's place. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(EXIT_FAILURE);
    }
}

int main(int count, char **arguments)
{
    struct error error;

    fill_standard_descriptors();
    setvbuf(stderr, NULL, _IOLBF, 0);

    const char *tool = count > 0 ? compiler_name_of(arguments[0]) : NULL;
    int status = tool ? compiler_name_run(tool, arguments + 1) : dispatch(arguments + (count > 0));
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return status;

    error_set_system(&error, "cannot write the results");
    return console_error(&error);
}
