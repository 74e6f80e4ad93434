/*
 * How the recorded command ended. It is stored as the fact "ended", in one of the forms
 * "exit status 3", "killed by SIGSEGV" and "killed by signal 40": by name where there is one,
 * because signals' numbers differ between machines.
 */
#ifndef MODEL_EXIT_STATUS_H
#define MODEL_EXIT_STATUS_H

#include "model/catalog.h"

enum exit_kind {
    COMMAND_END_UNKNOWN, /* there was no command, or it outlived the recording */
    COMMAND_SUCCEEDED,
    COMMAND_FAILED,  /* by its exit status */
    COMMAND_STOPPED, /* by SIGINT or SIGTERM, which is how a server's run is meant to end */
    COMMAND_CRASHED, /* by any other signal */
};

/* A status from wait() in those words, for the caller to free. */
char *exit_status_describe(int status);

void exit_status_note(struct catalog *catalog, int status);
enum exit_kind exit_status_of(const struct catalog *catalog);

/* The words that were noted, or null. */
const char *exit_status_text(const struct catalog *catalog);

#endif
