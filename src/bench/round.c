#include "bench/round.h"

#include "bench/captured.h"
#include "os/child.h"
#include "os/files.h"

#include <sys/mman.h>
#include <unistd.h>

#define OUTPUT_TAIL 65536

struct side side_create(const char *name, char *const *wrapper, const char *program,
                        const struct job *job)
{
    const char *workload = job->command ? job->command[0] : micro_name(job->micro);
    struct side side = {.subject = text_format("%s, on the %s side,", workload, name)};

    for (char *const *word = wrapper; word && *word; word++)
        vector_push(&side.arguments, text_copy(*word));
    vector_push(&side.arguments, text_copy(program));
    vector_push(&side.arguments, text_copy("bench"));
    worker_describe(job, &side.arguments);
    vector_push(&side.arguments, NULL);
    return side;
}

void side_free(struct side *side)
{
    text_list_free(&side->arguments);
    free(side->subject);
}

static bool run(const struct side *side, struct bpf_tracer *tracer, int output, int complaints,
                int *exit_code, struct error *error)
{
    struct child_plan plan = {side->arguments.items, .output = output, .complaints = complaints};
    struct child child = {0};
    if (!child_start(&child, &plan, error))
        return false;

    if (tracer && !bpf_tracer_follow_child(tracer, child.pid, TASK_WAITING, error)) {
        child_abandon(&child);
        return false;
    }
    if (child_release(&child, error) != 0)
        return false;

    *exit_code = child_wait(&child);
    return true;
}

static bool judge(const struct side *side, int output, int complaints, int exit_code, bool may_fail,
                  uint64_t *elapsed, struct error *error)
{
    struct job_report report = {0};
    AUTO_FREE char *text = captured_tail(output, OUTPUT_TAIL);
    bool has_report = worker_read_report(text, &report);

    *elapsed = report.elapsed;
    if (has_report && (may_fail || !report.exit_code))
        return true;

    AUTO_FREE char *quote = captured_quote(complaints);
    error_set(error, ERROR_TARGET, "%s %s with status %d%s%s", side->subject,
              has_report ? "failed" : "did not run: the round ended",
              has_report ? report.exit_code : exit_code, quote ? ": " : "", quote ? quote : "");
    if (has_report)
        error_advise(error, "allow what it needs, or time it anyway with --ignore-failure");
    else if (!quote)
        error_advise(error, "a wrapper must run the command that follows its own arguments, and "
                            "leave it standard output");
    return false;
}

bool round_run(const struct side *side, struct bpf_tracer *tracer, bool may_fail, uint64_t *elapsed,
               struct error *error)
{
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int complaints = memfd_create("complaints", MFD_CLOEXEC);
    int exit_code = 0;

    if (output < 0 || complaints < 0)
        return error_set_system(error, "cannot start a round");
    return run(side, tracer, output, complaints, &exit_code, error) &&
           judge(side, output, complaints, exit_code, may_fail, elapsed, error);
}
