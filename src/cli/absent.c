/* Stands in for the commands that record, in a build that only reads. */
#include "cli/command.h"
#include "cli/compiler_names.h"

#define ABSENT "(not in this build, which only reads recordings)"

const struct command bench_command = {.name = "bench", .summary = ABSENT};
const struct command cc_command = {.name = "cc", .summary = ABSENT};
const struct command control_command = {.name = "control", .summary = ABSENT};
const struct command doctor_command = {.name = "doctor", .summary = ABSENT};
const struct command record_command = {.name = "record", .summary = ABSENT};
const struct command top_command = {.name = "top", .summary = ABSENT};

const char *compiler_name_of(const char *program)
{
    (void)program;
    return NULL;
}

int compiler_name_run(const char *tool, char **arguments)
{
    (void)tool;
    (void)arguments;
    return EXIT_USAGE;
}
