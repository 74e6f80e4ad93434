#include "model/diagnostics.h"

#include "base/units.h"

#include <stdarg.h>
#include <stdio.h>

#define LONGEST_TEXT 2048
#define MOST_WARNINGS 100

void diagnostics_free(struct diagnostics *diagnostics)
{
    vector_each(gap, &diagnostics->gaps) {
        free(gap->cause);
        free(gap->remedy);
    }
    vector_free(&diagnostics->gaps);
    text_list_free(&diagnostics->warnings);
}

void diagnostics_add_gaps(struct diagnostics *diagnostics, const char *cause, const char *remedy,
                          uint64_t count, uint64_t lost)
{
    pthread_mutex_lock(&diagnostics->lock);
    size_t index = 0;
    while (index < diagnostics->gaps.count &&
           strcmp(diagnostics->gaps.items[index].cause, cause) != 0)
        index++;

    struct gap *gap = vector_reach(&diagnostics->gaps, index);
    if (!gap->cause)
        *gap = (struct gap){.cause = text_copy(cause), .remedy = text_copy(remedy)};
    gap->count += count;
    gap->lost += lost;
    diagnostics->changes++;
    pthread_mutex_unlock(&diagnostics->lock);
}

void diagnostics_forget_gaps(struct diagnostics *diagnostics, const char *cause)
{
    pthread_mutex_lock(&diagnostics->lock);
    for (size_t i = diagnostics->gaps.count; i-- > 0;) {
        struct gap *gap = &diagnostics->gaps.items[i];
        if (strcmp(gap->cause, cause) == 0) {
            free(gap->cause);
            free(gap->remedy);
            vector_remove(&diagnostics->gaps, i);
        }
    }
    pthread_mutex_unlock(&diagnostics->lock);
}

struct gap diagnostics_all_gaps(const struct diagnostics *diagnostics)
{
    struct gap all = {0};

    vector_each(gap, &diagnostics->gaps) {
        all.count += gap->count;
        all.lost += gap->lost;
    }
    return all;
}

bool diagnostics_is_complete(const struct diagnostics *diagnostics)
{
    return !diagnostics->is_cut && !diagnostics_all_gaps(diagnostics).count;
}

void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&diagnostics->lock);
    bool is_new = diagnostics->warnings.count <= MOST_WARNINGS;
    vector_each(warning, &diagnostics->warnings)
        is_new = is_new && strcmp(*warning, text) != 0;

    if (is_new) {
        bool is_last = diagnostics->warnings.count == MOST_WARNINGS;
        vector_push(&diagnostics->warnings,
                    text_copy(is_last ? "further warnings are left out" : text));
        diagnostics->changes++;
    }
    pthread_mutex_unlock(&diagnostics->lock);
}

void diagnostics_forget_warnings(struct diagnostics *diagnostics, const char *start)
{
    for (size_t i = diagnostics->warnings.count; i-- > 0;) {
        if (strncmp(diagnostics->warnings.items[i], start, strlen(start)) == 0) {
            free(diagnostics->warnings.items[i]);
            vector_remove(&diagnostics->warnings, i);
        }
    }
}

bool diagnostics_check_limit(struct diagnostics *diagnostics, uint64_t count, uint64_t limit,
                             const char *things)
{
    if (count >= limit)
        diagnostics_warn(diagnostics, "it goes past the limit of %s %s", units_count(limit).text,
                         things);
    return count < limit;
}
