/* How the recorded command ended. */
#ifndef MODEL_EXIT_STATUS_H
#define MODEL_EXIT_STATUS_H

#include "model/metadata.h"

enum exit_kind {
    COMMAND_END_UNKNOWN, /* there was no command, or it outlived the recording */
    COMMAND_SUCCEEDED,
    COMMAND_FAILED,  /* by its exit status */
    COMMAND_STOPPED, /* by SIGINT or SIGTERM, which is how a server's run is meant to end */
    COMMAND_CRASHED, /* by any other signal */
};

/* A status from wait(), as the entry for METADATA_ENDED. */
struct message exit_status_describe(int status);

enum exit_kind exit_status_of(const struct metadata *metadata);

#endif
