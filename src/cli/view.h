/* What the files of `sonde view` share. */
#ifndef CLI_VIEW_H
#define CLI_VIEW_H

#include "cli/reading.h"
#include "views/html/page.h"

struct view_settings {
    const char *path;
    const char *port;   /* null unless the page is served; empty for any port */
    const char *before; /* a recording to compare with, or null */
    bool stays_closed;
    bool omits_source;

    struct page_heading heading;
};

/* A page, and what it takes to read the recording again for more of it. */
struct viewing {
    struct reading *reading;
    const struct view_settings *settings;
    struct page page;

    /* These end such a pass early, as in a struct pass. */
    uint64_t deadline;
    atomic_bool is_cancelled;
};

/* view.c */

/* Whether a browser is wanted, and there is a desktop for it. */
bool view_wants_browser(const struct view_settings *settings);

void view_open_in_browser(const char *path);

/* view_heading.c */

/* Before the arguments are parsed: copies those that say what is read. */
void view_copy_arguments(struct page_heading *heading, char **arguments);

/* After that: adds the title and the filters. */
void view_complete_heading(struct page_heading *heading, const struct reading *reading);

void view_free_heading(struct page_heading *heading);

/* view_parts.c */

/* Reads the reading's open pass to its end, and writes the page. The page must have been started.
 */
bool view_write_page(struct viewing *viewing, FILE *file, struct error *error);

/* Reads a part of the recording, once the page is written. Returns JSON to free; or null. */
char *view_read_part(struct viewing *viewing, const struct page_selection *selection, size_t room,
                     struct error *error);

/* view_extras.c */

/* Opens one more pass, which ends early if the viewing says so. */
bool view_open_pass(struct viewing *viewing, struct pass *pass, const struct filter *filter,
                    struct error *error);
void view_close_pass(struct viewing *viewing, struct pass *pass);

/* Puts back the choice of track and figures, after a pass that made another. */
void view_restore_input(struct input *input, const struct input *given);

/*
 * Adds the waits and the listings, if the recording has any, by reading it again with this filter.
 * The JSON as a whole stays within `room` bytes. What cannot be added is replaced by the reason.
 */
void view_add_extras(struct viewing *viewing, const struct track_choice *choice,
                     const struct filter *filter, size_t room, struct page_json *json);

/*
 * After the first pass. Figures of phases and of other tracks lead to the page's own timeline, so
 * this extends that to their threads and their time.
 */
void view_reserve_timeline(struct viewing *viewing);

/* view_before.c */

/* Compares the recording with --before's, as `sonde diff` does. Returns JSON to free; or null. */
char *view_compare(struct viewing *viewing, size_t room, struct error *error);

/* view_serve.c */

/* Serves the page, until the process is told to end. */
bool view_serve(struct viewing *viewing, struct error *error);

#endif
