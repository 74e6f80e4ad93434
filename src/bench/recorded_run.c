#include "bench/recorded_run.h"

#include "bench/captured.h"
#include "capture/recorder.h"
#include "os/child.h"
#include "os/files.h"
#include "os/time.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A signal ends a nap at once. This bounds the delay if one came just before it. */
#define NAP_TIME (100 * MILLISECOND)

/* How long a recorder has to clean up once it is told to end. */
#define GRACE_TIME (2 * SECOND)

/* It leaves the child unreaped, so that its id and its group's cannot be used again. */
static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* SIGCHLD must be blocked. `is_interrupted` may be null. */
static bool ends_by(pid_t pid, uint64_t deadline, const sigset_t *child_signal,
                    const volatile sig_atomic_t *is_interrupted)
{
    while (!has_ended(pid)) {
        uint64_t now = time_now();
        if (now >= deadline || (is_interrupted && *is_interrupted))
            return false;

        struct timespec nap = {.tv_nsec = (long)MIN(deadline - now, NAP_TIME)};
        sigtimedwait(child_signal, NULL, &nap);
    }
    return true;
}

static bool wait_or_end(const struct recorded_run *run, const struct child *child, int *status)
{
    sigset_t child_signal;
    sigset_t original;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &original);

    bool is_whole = ends_by(child->pid, run->deadline, &child_signal, run->is_interrupted);
    if (!is_whole) {
        kill(-child->pid, SIGTERM);
        ends_by(child->pid, time_now() + GRACE_TIME, &child_signal, NULL);
        kill(-child->pid, SIGKILL);
    }

    *status = child_wait(child);
    sigprocmask(SIG_SETMASK, &original, NULL);
    return is_whole && !*run->is_interrupted;
}

static bool check_status(const struct recorded_run *run, int status, int complaints,
                         struct error *error)
{
    bool is_recorded = status != RECORDING_FAILED && access(run->path, F_OK) == 0;
    int signal = status > 128 && status != 128 + SIGTERM ? status - 128 : 0;
    const char *crash = signal ? sigabbrev_np(signal) : NULL;
    if (is_recorded && (!status || (run->may_fail && !crash)))
        return true;

    AUTO_FREE char *quote = captured_quote(complaints);
    AUTO_FREE char *fate = crash         ? text_format("was killed by SIG%s", crash)
                           : is_recorded ? text_format("failed with status %d", status)
                                         : text_copy("could not be recorded");
    const char *own = quote && !is_recorded ? text_after(quote, "sonde: ") : NULL;

    error_set(error, ERROR_TARGET, "%s %s%s%s", run->subject, fate, quote ? ": " : "",
              own     ? own
              : quote ? quote
                      : "");
    if (is_recorded && !crash)
        error_advise(error, "if that is expected, pass --ignore-failure");
    else if (status == RECORDING_FAILED)
        error_advise(error, "--record chooses the source, and `sonde doctor` says which ones work");
    else if (!status)
        error_advise(error, "each run must be one file, so leave --every out of --record");
    return false;
}

static text_list arguments_of(const struct recorded_run *run)
{
    const char *const own[] = {"--quiet", "--output", run->path, "--"};
    text_list arguments = {0};

    vector_each(word, run->recorder)
        vector_push(&arguments, *word);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        vector_push(&arguments, (char *)own[i]);
    vector_each(word, run->command)
        vector_push(&arguments, *word);
    vector_push(&arguments, NULL);
    return arguments;
}

enum run_ending recorded_run(const struct recorded_run *run, struct error *error)
{
    AUTO_FREE text_list arguments = arguments_of(run);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int complaints = memfd_create("complaints", MFD_CLOEXEC);
    struct child_plan plan = {arguments.items, .input = nothing, .output = nothing,
                              .complaints = complaints};
    struct child child = {0};
    int status = 0;

    if (nothing < 0 || complaints < 0) {
        error_set_system(error, "cannot start a run");
        return RUN_FAILED;
    }

    unlink(run->path);
    if (!child_start(&child, &plan, error))
        return RUN_FAILED;

    /* In a group of its own, it can be ended with all that it started. */
    setpgid(child.pid, child.pid);
    if (child_release(&child, error) != 0)
        return RUN_FAILED;

    if (!wait_or_end(run, &child, &status)) {
        unlink(run->path);
        return RUN_CUT_SHORT;
    }
    return check_status(run, status, complaints, error) ? RUN_RECORDED : RUN_FAILED;
}
