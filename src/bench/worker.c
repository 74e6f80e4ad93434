#include "bench/worker.h"

#include "base/options.h"
#include "capture/procfs.h"
#include "capture/syscalls/bpf/layout.h"
#include "os/child.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REPORT_PREFIX "sonde-round: "

#define SETTING(member) offsetof(struct job, member)

static const struct option_spec job_options[] = {
    {"micro", 0, OPTION_CHOICE, SETTING(micro), MICRO_CHOICES},
    {"scratch", 0, OPTION_TEXT, SETTING(scratch), "DIR"},
    {"depth", 0, OPTION_COUNT, SETTING(depth), "N"},
    {"grant", 0, OPTION_LIST, SETTING(ruleset.grants), "PATH:RIGHTS"},
    {"layers", 0, OPTION_NUMBER, SETTING(ruleset.layers), "N"},
    {"rules", 0, OPTION_NUMBER, SETTING(ruleset.rules), "N"},
    {0},
};

void worker_describe(const struct job *job, text_list *arguments)
{
    vector_push(arguments, text_copy(WORKER_FLAG));
    if (job->micro != MICRO_NONE)
        vector_push(arguments, text_format("--micro=%s", micro_name(job->micro)));
    if (job->scratch)
        vector_push(arguments, text_format("--scratch=%s", job->scratch));
    if (job->depth)
        vector_push(arguments, text_format("--depth=%" PRIu64, job->depth));

    vector_each(grant, &job->ruleset.grants)
        vector_push(arguments, text_format("--grant=%s", *grant));
    vector_push(arguments, text_format("--layers=%" PRIu64, job->ruleset.layers));
    vector_push(arguments, text_format("--rules=%" PRIu64, job->ruleset.rules));

    vector_push(arguments, text_copy("--"));
    for (char *const *word = job->command; word && *word; word++)
        vector_push(arguments, text_copy(*word));
}

/* Tells the tracer, if there is one. A name passes through any wrapper, as a descriptor may not. */
static void enter_stage(enum task_stage stage)
{
    char name[TASK_NAME_SIZE];

    snprintf(name, sizeof(name), MARKER_PREFIX "%c", stage);
    prctl(PR_SET_NAME, name);
}

static bool confine(const struct job *job, struct error *error)
{
    return !job->ruleset.layers || ruleset_enforce(&job->ruleset, job->scratch, error);
}

/* The first run only warms up. */
static bool run_micro(const struct job *job, struct job_report *report, struct error *error)
{
    struct micro micro;

    bool ok = micro_prepare(&micro, job->micro, job->scratch, MAX(job->depth, 1), error) &&
              confine(job, error) && micro_run(&micro, &report->elapsed, error);
    enter_stage(TASK_COUNTED);
    ok = ok && micro_run(&micro, &report->elapsed, error);
    enter_stage(TASK_WAITING);

    micro_free(&micro);
    return ok;
}

static bool is_traced(pid_t pid)
{
    struct task_status status;
    return procfs_read_status(pid, &status) && status.tracer;
}

/* Otherwise both sides would run the bare command, and pass any gate. */
static bool check_wrapper_follows(struct child *child, struct error *error)
{
    if (!is_traced(getpid()) || is_traced(child->pid))
        return true;

    child_abandon(child);
    error_set(error, ERROR_TARGET,
              "the wrapper does not follow forks, so it would never reach the command");
    return error_advise(error, "make it trace child processes, as with strace -f");
}

static bool run_command(const struct job *job, struct job_report *report, struct error *error)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
        return error_set_system(error, "cannot open /dev/null");

    /* The child inherits the stage, and only the child runs a new program. */
    struct child child;
    enter_stage(TASK_BEFORE_EXEC);
    if (!confine(job, error) ||
        !child_start(&child, &(struct child_plan){job->command, .output = nothing}, error) ||
        !check_wrapper_follows(&child, error))
        return false;

    uint64_t start = time_now();
    if (child_release(&child, error) != 0) {
        if (job->ruleset.layers && error->number == EACCES)
            error_advise(error, "let it run and load its libraries, as with --landlock /usr:rx");
        return false;
    }

    report->exit_code = child_wait(&child);
    report->elapsed = time_now() - start;
    return true;
}

bool worker_run(char **arguments, struct error *error)
{
    struct job job = {.micro = MICRO_NONE};
    struct option_group group = {.specs = job_options, .settings = &job};
    option_group_list groups = {.items = &group, .count = 1};
    struct parsed_options parsed = {0};
    struct job_report report = {0};

    bool ok = options_parse(arguments, &groups, OPERANDS_ARE_COMMAND, &parsed, error);
    job.command = parsed.command;
    if (ok && job.micro != MICRO_NONE)
        ok = run_micro(&job, &report, error);
    else if (ok)
        ok = job.command ? run_command(&job, &report, error)
                         : error_set(error, ERROR_USAGE, "there is no job");
    options_free(&groups, &parsed);

    return ok && (dprintf(STDOUT_FILENO, REPORT_PREFIX "%" PRIu64 " %d\n", report.elapsed,
                          report.exit_code) > 0 ||
                  error_set_system(error, "cannot report the round"));
}

bool worker_read_report(const char *output, struct job_report *report)
{
    char *next = strstr(output, REPORT_PREFIX);
    if (!next)
        return false;

    report->elapsed = strtoull(next + strlen(REPORT_PREFIX), &next, 10);
    report->exit_code = (int)strtol(next, NULL, 10);
    return report->elapsed;
}
