#include "base/escape.h"
#include "cli/command.h"
#include "cli/compiler_names.h"
#include "cli/console.h"
#include "instrument/compile.h"

struct cc_settings {
    struct compile_settings compile;
    bool is_verbose;
};

#define SETTING(member) offsetof(struct cc_settings, member)

const struct option_spec cc_options[] = {
    {"exclude-function", 0, OPTION_LIST, SETTING(compile.exclusions.functions), "GLOB",
     "leave these functions unrecorded; their time goes to the caller"},
    {"exclude-file", 0, OPTION_LIST, SETTING(compile.exclusions.files), "GLOB",
     "likewise, the functions defined in these source files"},
    {"before-inlining", 0, OPTION_FLAG, SETTING(compile.before_inlining), NULL,
     "record inlined functions too, which changes the program more"},
    {"no-sleds", 0, OPTION_FLAG, SETTING(compile.has_no_sleds), NULL,
     "keep hooks that test a flag, for where code cannot be changed as it runs"},
    {"enclave", 0, OPTION_FLAG, SETTING(compile.is_enclave), NULL,
     "for code with no operating system: the probe of <sonde/enclave.h>"},
    {"firmware", 0, OPTION_FLAG, SETTING(compile.is_firmware), NULL,
     "for a Cortex-M: the probe that `sonde record rtt` reads"},
    {"verbose", 'v', OPTION_FLAG, SETTING(is_verbose), NULL, "show the commands that are run"},
    {0},
};

static void show_command(char *const *command)
{
    AUTO_FREE char *line = escape_command(command);

    console_say("%s", line);
}

static void warn(const char *text)
{
    console_say("warning: %s", text);
}

static int compile(struct cc_settings *settings, char *const *command)
{
    struct error error;
    if (!command) {
        error_set(&error, ERROR_USAGE, "which compiler?");
        error_advise(&error, "name it and its arguments, as in: sonde cc gcc -O2 -g app.c -o app");
        return command_misused(&cc_command, &error);
    }

    if (compiler_name_of(command[0])) {
        error_set(&error, ERROR_USAGE, "%s adds the probes itself", command[0]);
        error_advise(&error, "use either that, or `sonde cc %s`", compiler_name_of(command[0]));
        return command_misused(&cc_command, &error);
    }

    if (settings->compile.is_enclave && settings->compile.is_firmware) {
        error_set(&error, ERROR_USAGE, "--enclave and --firmware are different probes: choose one");
        return command_misused(&cc_command, &error);
    }

    settings->compile.show = settings->is_verbose ? show_command : NULL;
    settings->compile.warn = warn;
    int status = compile_run(&settings->compile, command, &error);
    if (status && error.code)
        console_error(&error);
    return status;
}

static int run_cc(char **arguments)
{
    struct command_line line = {.command = &cc_command};
    struct cc_settings settings = {0};

    command_add_options(&line, "Options", cc_options, &settings);
    int status = command_parse(&line, arguments, OPERANDS_ARE_COMMAND);
    if (status == GO_ON)
        status = compile(&settings, line.parsed.command);
    command_line_free(&line);
    return status;
}

static void explain_names(void)
{
    printf("\nWhere a compiler must be one word, use sonde-gcc, sonde-g++, sonde-clang, "
           "sonde-clang++,\n"
           "sonde-cc or sonde-c++. They take each option below as --sonde-NAME or "
           "--sonde-NAME=VALUE.\n");
}

const struct command cc_command = {
    .name = "cc",
    .usage = "[OPTIONS] COMPILER ARGS...",
    .summary = "compile or link with probes, for `sonde record calls` or `rtt`",
    .examples = "sonde cc gcc -O2 -g app.c -o app\n"
                "sonde cc --exclude-function 'hash_*' clang -O2 -c app.c\n"
                "sonde cc --firmware arm-none-eabi-gcc -mcpu=cortex-m0plus -O2 -g -c main.c\n"
                "make CC=\"sonde cc gcc\"\n"
                "cmake -B build -DCMAKE_C_COMPILER=sonde-gcc -DCMAKE_CXX_COMPILER=sonde-g++\n",
    .explain = explain_names,
    .run = run_cc,
};
