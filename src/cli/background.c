#include "cli/background.h"

#include "cli/console.h"
#include "os/child.h"
#include "os/outfile.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int ready_pipe = -1;
static FILE *first_stderr;
static struct outfile log_file;

static bool is_pipe(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static void discard_log(void)
{
    outfile_close(&log_file);
}

static bool leave_pipes(const char *recording, struct error *error)
{
    if (!is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO))
        return true;

    AUTO_FREE char *path = text_format("%s.log", recording);
    bool ok = outfile_open(&log_file, path, OUTFILE_PRIVATE, error);

    for (int descriptor = STDOUT_FILENO; ok && descriptor <= STDERR_FILENO; descriptor++) {
        if (is_pipe(descriptor))
            dup2(log_file.descriptor, descriptor);
    }
    return ok;
}

static _Noreturn void await_child(pid_t child, int ready)
{
    char sign;
    int status = 0;

    if (read(ready, &sign, 1) == 1)
        _exit(EXIT_SUCCESS);
    waitpid(child, &status, 0);
    _exit(child_exit_code(status));
}

bool background_enter(const char *recording, struct error *error)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return error_set_system(error, "cannot go into the background");
    if (child) {
        close(ends[1]);
        await_child(child, ends[0]);
    }

    close(ends[0]);
    ready_pipe = ends[1];
    setsid();
    first_stderr = fdopen(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    console_divert(first_stderr);

    atexit(discard_log);
    if (!freopen("/dev/null", "r", stdin))
        return error_set_system(error, "cannot open /dev/null");
    return leave_pipes(recording, error);
}

/* Not before now, so that a recorder which cannot start leaves the last one's log alone. */
static void publish_log(void)
{
    struct error error;
    if (!log_file.path)
        return;

    if (outfile_publish(&log_file, true, &error))
        console_say("further output goes to %s", log_file.path);
    else
        console_say("further output is lost: %s", error.cause);
    outfile_close(&log_file);
}

void background_ready(void)
{
    publish_log();
    console_divert(NULL);
    if (first_stderr)
        fclose(first_stderr);
    if (write(ready_pipe, "", 1) != 1)
        console_say("the process that started this recorder has gone");
    close(ready_pipe);
}
