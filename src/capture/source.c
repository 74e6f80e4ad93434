#include "capture/source.h"

#include <stdarg.h>
#include <stdio.h>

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
