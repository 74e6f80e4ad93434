/* What the commands that run a live source share: [SOURCE] [OPTIONS] [-- COMMAND...]. */
#ifndef CLI_CAPTURING_H
#define CLI_CAPTURING_H

#include "capture/recorder.h"
#include "cli/automatic.h"
#include "cli/command.h"
#include "symbols/image_cache.h"

/* Set the first three, and any defaults in the plan. The command's own options point into it. */
struct capturing {
    const struct command *command;
    struct option_group options;

    /* Returns the exit code. */
    int (*run)(struct capturing *capturing);

    /* If this is set, the source may be left out. It is null by then if one was named. */
    struct automatic *automatic;

    struct option_group more_options[2]; /* those that have specs follow the rest */

    struct recorder_plan plan;
    struct image_cache images;
    struct account account;
    const char *user;
    bool with_syscalls;
};

/* Returns the exit code. */
int capturing_run(struct capturing *capturing, char **arguments);

/* For a command's help. */
void capturing_list_sources(void);

/* The exit code, once the command has ended too. */
int capturing_status(struct recorder *recorder, bool has_succeeded);

#endif
