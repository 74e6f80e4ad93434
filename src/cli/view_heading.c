/* What a page says about the command that made it. */
#include "cli/view.h"
#include "cli/writing.h"

#include <inttypes.h>

/* How many words, from this one on, say where the page goes. */
static size_t count_output_words(char **words)
{
    const char *word = words[0];
    const char *next = words[1];

    if (strcmp(word, "-o") == 0 || strcmp(word, "--output") == 0)
        return next ? 2 : 1;
    if (strcmp(word, "--serve") == 0)
        return next && *next && !next[strspn(next, "0123456789")] ? 2 : 1;
    return text_after(word, "-o") || text_after(word, "--output=") ||
           text_after(word, "--serve=") || strcmp(word, "--no-open") == 0;
}

void view_copy_arguments(struct page_heading *heading, char **arguments)
{
    while (*arguments) {
        size_t skipped = count_output_words(arguments);

        if (!skipped)
            vector_push(&heading->arguments, text_copy(*arguments));
        arguments += MAX(skipped, 1);
    }
}

/* Takes over the value, which is null if the option was not given. */
static void add_filter(struct page_heading *heading, const char *option, char *value)
{
    if (value) {
        vector_push(&heading->filters, text_copy(option));
        vector_push(&heading->filters, value);
    }
}

static void add_filters(struct page_heading *heading, const char *option, const text_list *values)
{
    vector_each(value, values)
        add_filter(heading, option, text_copy(*value));
}

void view_complete_heading(struct page_heading *heading, const struct reading *reading)
{
    const struct filter *filter = &reading->input.filter;

    heading->title = writing_title(reading);
    add_filters(heading, "--focus", &filter->focus);
    add_filters(heading, "--hide", &filter->hide);
    add_filters(heading, "--module", &filter->modules);
    add_filters(heading, "--group", &filter->groups);
    add_filters(heading, "--thread", &filter->threads);
    add_filters(heading, "--phase", &filter->phases);
    add_filter(heading, "--run", filter->run ? text_format("%" PRIu64, filter->run) : NULL);
    add_filter(heading, "--time", text_copy(filter->time_text));
    add_filter(heading, "--depth", filter->depth ? text_format("%" PRIu64, filter->depth) : NULL);
    add_filter(heading, "--min-time", text_copy(filter->min_time_text));
}

void view_free_heading(struct page_heading *heading)
{
    free(heading->title);
    text_list_free(&heading->arguments);
    text_list_free(&heading->filters);
}
