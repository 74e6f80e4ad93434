/* Stands in for the commands that record, in a build that only reads. */
#include "cli/command.h"
#include "cli/compiler_names.h"
#include "cli/diff_recording.h"

#define ABSENT "(not in this build, which only reads recordings)"

const struct command bench_command = {.name = "bench", .summary = ABSENT};
const struct command cc_command = {.name = "cc", .summary = ABSENT};
const struct command control_command = {.name = "control", .summary = ABSENT};
const struct command doctor_command = {.name = "doctor", .summary = ABSENT};
const struct command record_command = {.name = "record", .summary = ABSENT};
const struct command top_command = {.name = "top", .summary = ABSENT};

bool diff_recording_check(const struct paired_plan *plan, struct error *error)
{
    (void)plan;
    error_set(error, ERROR_NOT_BUILT,
              "this build only reads recordings, so it has no `sonde diff --run`");
    return error_advise(error, "use one that was built with Meson's -Dcapture=true");
}

bool diff_recording_run(struct paired_plan *plan, struct diff *diff, struct diff_session *session,
                        int *interruption, struct error *error)
{
    *interruption = 0;
    (void)diff;
    (void)session;
    return diff_recording_check(plan, error);
}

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
