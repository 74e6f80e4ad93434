#include "capture/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

const struct option_spec capture_pid_options[] = {
    {"pid", 'p', OPTION_COUNT, offsetof(struct capture_plan, pid), "PID",
     "a running process and its descendants, instead of a command"},
    {0},
};

bool capture_check_pid(const struct capture_plan *plan, struct error *error)
{
    if (plan->pid > INT32_MAX)
        return error_set(error, ERROR_USAGE, "%" PRIu64 " is no process id", plan->pid);
    if (!plan->pid || !plan->command)
        return true;

    error_set(error, ERROR_USAGE, "-p and a command do not go together");
    return error_advise(error, "give either -p PID or a command");
}

void capture_notify(const struct capture_plan *plan, const char *format, ...)
{
    va_list arguments;
    char text[1024];

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (plan->notify)
        plan->notify(text);
}

void finding_add(finding_list *findings, enum verdict verdict, const char *subject, char *text,
                 const char *remedy)
{
    vector_push(findings, (struct finding){verdict, subject, text,
                                           remedy && *remedy ? text_copy(remedy) : NULL});
}
