#include "model/exit_status.h"

#include "model/recording.h"

#include <sys/wait.h>

#define FACT "ended"
#define EXITED "exit status "
#define KILLED "killed by "

char *exit_status_describe(int status)
{
    if (!WIFSIGNALED(status))
        return text_format(EXITED "%d", WEXITSTATUS(status));

    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? text_format(KILLED "SIG%s", name)
                : text_format(KILLED "signal %d", WTERMSIG(status));
}

void exit_status_note(struct catalog *catalog, int status)
{
    char *text = exit_status_describe(status);

    metadata_set(metadata_of(catalog), FACT, "%s", text);
    free(text);
}

const char *exit_status_text(const struct catalog *catalog)
{
    return metadata_text(metadata_of(catalog), FACT);
}

enum exit_kind exit_status_of(const struct catalog *catalog)
{
    const char *text = exit_status_text(catalog);
    const char *code = text ? text_after(text, EXITED) : NULL;
    const char *signal = text ? text_after(text, KILLED) : NULL;

    if (code)
        return strcmp(code, "0") == 0 ? COMMAND_SUCCEEDED : COMMAND_FAILED;
    if (!signal)
        return COMMAND_END_UNKNOWN;
    return strcmp(signal, "SIGINT") == 0 || strcmp(signal, "SIGTERM") == 0 ? COMMAND_STOPPED
                                                                           : COMMAND_CRASHED;
}
