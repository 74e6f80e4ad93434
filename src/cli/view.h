/* What `sonde view` shares with `sonde view --serve`. */
#ifndef CLI_VIEW_H
#define CLI_VIEW_H

#include "cli/reading.h"
#include "views/html/page.h"

struct view_settings {
    const char *path;
    const char *port; /* null unless the page is served; empty for any port */
    bool stays_closed;
};

/* Reads an open pass to its end, into a page that has been started. */
bool view_fill_page(struct reading *reading, struct pass *pass, struct page *page,
                    struct error *error);

/* Whether a browser is wanted, and there is a desktop for it. */
bool view_wants_browser(const struct view_settings *settings);

void view_open_in_browser(const char *path);

/* Serves the page of the reading's open pass, until the process is told to end. */
bool view_serve(struct reading *reading, const struct view_settings *settings, struct error *error);

#endif
