/* `sonde view --before`: the comparison that `sonde diff` makes of two recordings. */
#include "cli/diff_side.h"
#include "cli/view.h"
#include "views/report/diff.h"

#include <unistd.h>

#define MOST_ROWS 2000
#define MOST_BYTES 1000000

/* The input keeps its own files, and their copies of pipes, for the passes that follow. */
static bool add_side_before(struct viewing *viewing, struct diff *diff, struct error *error)
{
    const struct view_settings *settings = viewing->settings;
    struct input *input = &viewing->reading->input;
    struct input given = *input;
    char *path = (char *)settings->before;
    int copy = -1;

    input->paths = (text_list){&path, 1, 1};
    input->copies = (typeof(input->copies)){&copy, 1, 1};
    input->ordinal = 0;

    bool ok =
        diff_side_read(diff, viewing->reading, &(struct diff_side_plan){SIDE_BASE, path}, error);
    if (ok && !settings->port && input_reads(input, settings->path)) {
        error_set(error, ERROR_USAGE, "writing %s would destroy a file that is being read",
                  settings->path);
        ok = error_advise(error, "name another file with -o");
    }

    if (copy >= 0)
        close(copy);
    input->paths = given.paths;
    input->copies = given.copies;
    input->ordinal = 0;
    return ok;
}

/* With as many of the largest changes as there is room for. */
static char *describe(struct diff_view view, size_t room)
{
    for (view.limit = MOST_ROWS;; view.limit /= 2) {
        struct page_buffer buffer;

        diff_json(&view, &(struct output){page_buffer_open(&buffer)});
        char *text = page_buffer_close(&buffer);
        if (strlen(text) <= room || view.limit == 1)
            return text;
        free(text);
    }
}

char *view_compare(struct viewing *viewing, size_t room, struct error *error)
{
    struct input *input = &viewing->reading->input;
    const char *after = viewing->settings->heading.title;
    struct diff diff = {0};
    char *text = NULL;

    input->wants_states = false;
    input->wants_only_totals = input->ignores_threads = true;
    if (add_side_before(viewing, &diff, error) &&
        diff_side_read(&diff, viewing->reading, &(struct diff_side_plan){SIDE_TEST, after},
                       error)) {
        changes_check_sides(&diff);

        AUTO_FREE char *rows = describe(
            (struct diff_view){&diff, {viewing->settings->before, after}}, MIN(room, MOST_BYTES));
        text = text_format("{\"rows\": %zu, \"diff\": %s}", diff.rows.count, rows);
    }
    input->wants_states = true;
    input->wants_only_totals = input->ignores_threads = false;

    diff_free(&diff);
    return text;
}
