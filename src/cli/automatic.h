/* `sonde record` with no source: chooses the best profile that is safe, and that this user may
 * take. */
#ifndef CLI_AUTOMATIC_H
#define CLI_AUTOMATIC_H

#include "capture/calls/settings.h"
#include "capture/recorder.h"
#include "capture/samples/sampled_event.h"
#include "cli/command.h"

/* All zero to begin with. The plan points into it. */
struct automatic {
    uint64_t frequency;
    bool no_waits;
    bool no_inlined;
    bool no_calls;
    struct samples_settings samples;

    VECTOR(struct option_spec) samples_options;
    struct calls_settings calls;
    struct samples_settings sampler;
    void *syscalls; /* that source's settings, if it is chosen */
};

void automatic_add_options(struct automatic *automatic, struct command_line *line);

/* Once the options are parsed: plans for samples, by which the command line can be judged. */
void automatic_begin(struct automatic *automatic, struct recorder_plan *plan);

/*
 * Looks at the program and the machine, and amends the plan. It says what it has to do without,
 * and fails only if there is nothing that can be recorded.
 */
bool automatic_choose(struct automatic *automatic, struct recorder_plan *plan, struct error *error);

void automatic_free(struct automatic *automatic);

#endif
