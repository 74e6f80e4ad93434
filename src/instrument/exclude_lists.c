#include "instrument/exclude_lists.h"

#include "base/units.h"
#include "symbols/names.h"

#include <unistd.h>

/* gcc hands its options on in one environment variable, which Linux limits to 128 KiB. */
#define LONGEST_LIST (32 * KIBIBYTE)

/* A function's name or a file's path, as gcc's lists see it. */
struct subject {
    const char *text;
    bool is_excluded;
};

typedef VECTOR(struct subject) subject_list;

/* ";; Function ns::f (_ZN2ns1fEv, funcdef_no=0, ..." */
static void read_function(char *line, const text_list *patterns, subject_list *functions)
{
    const char *text = text_after(line, ";; Function ");
    char *end = text ? strstr(line, ", funcdef_no=") : NULL;
    char *symbol = end ? memrchr(line, '(', (size_t)(end - line)) : NULL;
    if (!symbol)
        return;

    *end = symbol[-1] = '\0';
    AUTO_FREE char *name = name_demangle(symbol + 1 + (symbol[1] == '*'));
    vector_push(functions, (struct subject){text, name_matches_any(patterns, name)});
}

/* "  [app.c:3:1] statement" */
static void read_file(char *line, const text_list *patterns, subject_list *files)
{
    const char *text = text_after(line, "  [");
    char *end = text ? strstr(line, "] ") : NULL;

    for (int i = 0; end && i < 2; i++)
        end = memrchr(line, ':', (size_t)(end - line));
    if (!end)
        return;

    *end = '\0';
    vector_each(file, files) {
        if (strcmp(file->text, text) == 0)
            return;
    }

    AUTO_FREE char *folder = *text == '/' ? NULL : getcwd(NULL, 0);
    AUTO_FREE char *path = folder ? text_format("%s/%s", folder, text) : text_copy(text);
    vector_push(files, (struct subject){text, path_matches_any(patterns, path)});
}

static bool matches_only_excluded(const subject_list *subjects, const char *text)
{
    vector_each(subject, subjects) {
        if (!subject->is_excluded && strstr(subject->text, text))
            return false;
    }
    return true;
}

static void add_list(text_list *command, const char *kind, const subject_list *subjects)
{
    AUTO_FREE byte_buffer list = {0};

    vector_each(subject, subjects) {
        if (!subject->is_excluded || list.count + strlen(subject->text) > LONGEST_LIST ||
            !matches_only_excluded(subjects, subject->text))
            continue;

        for (const char *next = subject->text; *next; next++) {
            if (*next == ',')
                vector_push(&list, '\\');
            vector_push(&list, (uint8_t)*next);
        }
        vector_push(&list, ',');
    }
    if (list.count)
        vector_push(command, text_format("-finstrument-functions-exclude-%s-list=%.*s", kind,
                                         (int)list.count - 1, (char *)list.items));
}

void exclude_lists_add(text_list *command, const struct exclusions *exclusions, char *dump)
{
    AUTO_FREE subject_list functions = {0};
    AUTO_FREE subject_list files = {0};

    for (char *line; (line = strsep(&dump, "\n"));) {
        read_function(line, &exclusions->functions, &functions);
        read_file(line, &exclusions->files, &files);
    }
    add_list(command, "function", &functions);
    add_list(command, "file", &files);
}
