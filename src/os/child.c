#include "os/child.h"

#include "os/files.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_SIZE 4096

bool account_find(const char *name, struct account *account, struct error *error)
{
    char *rest;
    unsigned long number = strtoul(name, &rest, 10);
    const struct passwd *entry = *name && !*rest ? getpwuid((uid_t)number) : getpwnam(name);
    if (!entry)
        return error_set(error, ERROR_NOT_FOUND, "there is no user '%s'", name);
    if (geteuid() != 0 && entry->pw_uid != geteuid()) {
        error_set(error, ERROR_PERMISSION, "only root can run a command as %s", name);
        return error_advise(error, "use sudo, or leave out --run-as");
    }

    *account = (struct account){
        .name = text_copy(entry->pw_name),
        .home = text_copy(entry->pw_dir),
        .user = entry->pw_uid,
        .group = entry->pw_gid,
    };
    return true;
}

void account_free(struct account *account)
{
    free(account->name);
    free(account->home);
}

static bool become(const struct account *account)
{
    if (account->user == geteuid())
        return true;

    setenv("HOME", account->home, 1);
    setenv("USER", account->name, 1);
    setenv("LOGNAME", account->name, 1);
    return initgroups(account->name, account->group) == 0 && setgid(account->group) == 0 &&
           setuid(account->user) == 0;
}

static _Noreturn void run_in_child(const struct child_plan *plan, int gate, int verdict)
{
    if (plan->environment) {
        vector_each(setting, plan->environment)
            putenv(*setting);
    }
    if (plan->input)
        dup2(plan->input, STDIN_FILENO);
    if (plan->output)
        dup2(plan->output, STDOUT_FILENO);
    if (plan->complaints)
        dup2(plan->complaints, STDERR_FILENO);
    int failure = plan->account && !become(plan->account) ? errno : 0;

    char go;
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
        _exit(CHILD_NOT_EXECUTABLE);

    if (!failure) {
        if (plan->signal_mask)
            sigprocmask(SIG_SETMASK, plan->signal_mask, NULL);
        execvp(plan->command[0], plan->command);
        failure = errno;
    }
    _exit(write(verdict, &failure, sizeof(failure)) > 0 ? CHILD_NOT_FOUND : CHILD_NOT_EXECUTABLE);
}

bool child_start(struct child *child, const struct child_plan *plan, struct error *error)
{
    int gate[2];
    int verdict[2];
    if (pipe2(gate, O_CLOEXEC) != 0 || pipe2(verdict, O_CLOEXEC) != 0)
        return error_set_system(error, "cannot start %s", plan->command[0]);

    pid_t pid = fork();
    if (pid == 0) {
        close(gate[1]);
        run_in_child(plan, gate[0], verdict[1]);
    }
    if (pid < 0) {
        error_set_system(error, "cannot start %s", plan->command[0]);
        close(gate[1]);
        close(verdict[0]);
    }

    close(gate[0]);
    close(verdict[1]);
    *child = (struct child){pid, plan->command[0], gate[1], verdict[0]};
    return pid > 0;
}

static int reap(pid_t pid)
{
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

int child_release(struct child *child, struct error *error)
{
    int failure = 0;

    /* A successful exec closes the pipe unwritten. */
    if (write(child->gate, "", 1) != 1 ||
        TEMP_FAILURE_RETRY(read(child->verdict, &failure, sizeof(failure))) < 0)
        failure = errno;
    close(child->gate);
    close(child->verdict);
    if (!failure)
        return 0;

    reap(child->pid);
    errno = failure;
    error_set_system(error, "cannot run %s", child->name);
    assert(child->name);
    if (failure != ENOENT) {
        error_advise(error, "check that it is a program for this machine, and that you may run it");
        return CHILD_NOT_EXECUTABLE;
    }

    if (access(child->name, X_OK) != 0)
        error_advise(error, "check the name and PATH, or build it first");
    else if (strchr(child->name, '/'))
        error_advise(error, "the file is there, so its interpreter or dynamic loader is missing");
    else
        error_advise(error, "it is not on PATH; for the one in this folder, write ./%s",
                     child->name);
    return CHILD_NOT_FOUND;
}

int child_wait(const struct child *child)
{
    return child_exit_code(reap(child->pid));
}

void child_abandon(struct child *child)
{
    close(child->gate);
    close(child->verdict);
    kill(child->pid, SIGKILL);
    reap(child->pid);
}

int child_exit_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run_to_end(char *const *command, byte_buffer *output, int complaints,
                      struct error *error)
{
    int ends[2] = {0, 0};
    if (output && pipe2(ends, O_CLOEXEC) != 0) {
        error_set_system(error, "cannot start %s", command[0]);
        return CHILD_NOT_EXECUTABLE;
    }

    struct child child = {0};
    struct child_plan plan = {.command = command, .output = ends[1], .complaints = complaints};
    int failure =
        child_start(&child, &plan, error) ? child_release(&child, error) : CHILD_NOT_EXECUTABLE;

    if (output) {
        char block[READ_SIZE];
        close(ends[1]);
        for (ssize_t got; (got = read(ends[0], block, sizeof(block))) > 0;)
            buffer_put(output, block, (size_t)got);
        close(ends[0]);
    }
    if (failure)
        return failure;

    *error = (struct error){0};
    return child_wait(&child);
}

int child_run(char *const *command, byte_buffer *output, struct error *error)
{
    return run_to_end(command, output, 0, error);
}

int child_run_quietly(char *const *command, byte_buffer *output)
{
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return run_to_end(command, output, null > 0 ? null : 0, IGNORED_ERROR);
}
