#include "model/exit_status.h"

#include <sys/wait.h>

/* A signal goes by name where it has one, because their numbers differ between machines. */
struct message exit_status_describe(int status)
{
    if (!WIFSIGNALED(status))
        return MESSAGE(METADATA_ENDED, "exit status {status}", WEXITSTATUS(status));

    const char *name = sigabbrev_np(WTERMSIG(status));
    AUTO_FREE char *signal =
        name ? text_format("SIG%s", name) : text_format("signal %d", WTERMSIG(status));
    return MESSAGE(METADATA_ENDED, "killed by {signal}", signal);
}

enum exit_kind exit_status_of(const struct metadata *metadata)
{
    const struct message *end = metadata_find(metadata, METADATA_ENDED);
    const struct field *status = message_field(end, "status");
    const struct field *signal = message_field(end, "signal");

    if (status)
        return status->number ? COMMAND_FAILED : COMMAND_SUCCEEDED;
    if (!signal)
        return COMMAND_END_UNKNOWN;
    return strcmp(signal->text, "SIGINT") == 0 || strcmp(signal->text, "SIGTERM") == 0
               ? COMMAND_STOPPED
               : COMMAND_CRASHED;
}
