#include "cli/console.h"
#include "cli/writing.h"
#include "os/child.h"
#include "os/files.h"
#include "views/html/page.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PAGE "profile.html"

struct view_settings {
    const char *path;
    bool stays_closed;
};

static const struct option_spec view_options[] = {
    {"output", 'o', OPTION_TEXT, offsetof(struct view_settings, path), "PAGE",
     "(default: " DEFAULT_PAGE ")"},
    {"no-open", 0, OPTION_FLAG, offsetof(struct view_settings, stays_closed), NULL,
     "do not open it in a browser"},
    {0},
};

static bool has_desktop(void)
{
    const char *x11 = getenv("DISPLAY");
    const char *wayland = getenv("WAYLAND_DISPLAY");

    return (x11 && *x11) || (wayland && *wayland);
}

/* xdg-open may last as long as the browser does, so nobody waits for it. */
static void open_in_browser(const char *path)
{
    char *command[] = {"xdg-open", realpath(path, NULL), NULL};
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct child_plan plan = {.command = command, .output = MAX(nowhere, 0)};
    struct child child;
    struct error error;

    if (command[1] && (!child_start(&child, &plan, &error) || child_release(&child, &error)))
        console_say("open it in a browser yourself: %s", error.cause);
    free(command[1]);
}

static bool write_page(struct reading *reading, const void *settings, FILE *file,
                       struct error *error)
{
    struct pass *pass = &reading->pass;
    struct page page;
    (void)settings;

    page_start(&page, pass->stream->catalog);
    page.spans.only = pass->stream->choice.adaptive.timed;
    pass_add_supplements(pass, reading);
    if (pass->stream->choice.type->capabilities & HAS_TIMELINE)
        pass->listener = &page.spans.sink;

    bool ok = pass_fold(pass, reading, writing_grouping(reading), error);
    spans_finish(&page.spans);
    pass->listener = NULL;
    if (ok) {
        AUTO_FREE char *title = writing_title(reading);
        page_write(&page, title, &pass->profile, &pass->supplements, file);
    }
    page_free(&page);
    return ok;
}

static bool show_view(struct reading *reading, void *untyped, struct error *error)
{
    const struct view_settings *settings = untyped;
    struct stat status;

    reading->input.wants_states = true;
    if (!pass_open(&reading->pass, reading, &reading->input.filter, 0, error) ||
        !writing_run(reading, settings->path, write_page, settings, error))
        return false;
    if (!strcmp(settings->path, "-") || stat(settings->path, &status) || !S_ISREG(status.st_mode))
        return true;

    console_say("wrote %s (%s)", settings->path, units_size((uint64_t)status.st_size).text);
    if (!settings->stays_closed && has_desktop())
        open_in_browser(settings->path);
    return true;
}

static int run_view(char **arguments)
{
    struct view_settings settings = {.path = DEFAULT_PAGE};
    struct reading_plan plan = {&view_command, view_options, &settings, .show = show_view};

    return reading_run(&plan, arguments);
}

const struct command view_command = {
    .name = "view",
    .usage = "[FILE...] [-o PAGE.html] [OPTIONS]",
    .summary = "one web page: flame graph, functions, timeline and latencies",
    .examples = "sonde view\n"
                "sonde view --time 1.2s..1.3s -o spike.html\n"
                "sonde view fleet/*.sonde --no-open\n",
    .run = run_view,
};
