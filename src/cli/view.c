#include "cli/view.h"

#include "cli/console.h"
#include "cli/writing.h"
#include "os/child.h"
#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PAGE "profile.html"

static const struct option_spec view_options[] = {
    {"output", 'o', OPTION_TEXT, offsetof(struct view_settings, path), "PAGE",
     "(default: " DEFAULT_PAGE ")"},
    {"serve", 0, OPTION_OPEN_DIGITS, offsetof(struct view_settings, port), "[PORT]",
     "serve the page on loopback, with full detail at every zoom"},
    {"before", 0, OPTION_TEXT, offsetof(struct view_settings, before), "FILE",
     "add a tab that compares the profile with this earlier one"},
    {"no-source", 0, OPTION_FLAG, offsetof(struct view_settings, omits_source), NULL,
     "leave the text of source lines out of the page"},
    {"no-open", 0, OPTION_FLAG, offsetof(struct view_settings, stays_closed), NULL,
     "do not open it in a browser"},
    {0},
};

bool view_wants_browser(const struct view_settings *settings)
{
    const char *x11 = getenv("DISPLAY");
    const char *wayland = getenv("WAYLAND_DISPLAY");

    return !settings->stays_closed && ((x11 && *x11) || (wayland && *wayland));
}

/* xdg-open may last as long as the browser does, so nobody waits for it. */
void view_open_in_browser(const char *path)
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

/* `context` points to a pointer to the viewing. */
static bool write_page(struct reading *reading, const void *context, FILE *file,
                       struct error *error)
{
    (void)reading;
    return view_write_page(*(struct viewing *const *)context, file, error);
}

static bool check_view(void *untyped, struct error *error)
{
    struct view_settings *settings = untyped;
    uint64_t port = 0;

    if (settings->port && settings->path)
        return error_set(error, ERROR_USAGE, "--serve writes no file, so it takes no -o");
    if (settings->port && *settings->port &&
        (!units_parse_count(settings->port, &port, error) || port > UINT16_MAX))
        return error_set(error, ERROR_USAGE, "--serve takes a port from 1 to 65535");

    if (!settings->path)
        settings->path = DEFAULT_PAGE;
    return true;
}

static bool write_file(struct viewing *viewing, struct error *error)
{
    const struct view_settings *settings = viewing->settings;
    struct stat status;

    if (!writing_run(viewing->reading, settings->path, write_page, &viewing, error))
        return false;
    if (!strcmp(settings->path, "-") || stat(settings->path, &status) || !S_ISREG(status.st_mode))
        return true;

    console_say("wrote %s (%s)", settings->path, units_size((uint64_t)status.st_size).text);
    if (view_wants_browser(settings))
        view_open_in_browser(settings->path);
    return true;
}

static bool show_view(struct reading *reading, void *untyped, struct error *error)
{
    struct view_settings *settings = untyped;
    struct viewing viewing = {reading, settings};

    reading->input.wants_states = true;
    if (!pass_open(&reading->pass, reading, &reading->input.filter, 0, error))
        return false;

    view_complete_heading(&settings->heading, reading);
    page_start(&viewing.page, reading->pass.stream->catalog);

    bool ok = settings->port ? view_serve(&viewing, error) : write_file(&viewing, error);
    page_free(&viewing.page);
    return ok;
}

static int run_view(char **arguments)
{
    struct view_settings settings = {0};
    struct reading_plan plan = {&view_command, view_options, &settings, .check = check_view,
                                .show = show_view};

    view_copy_arguments(&settings.heading, arguments);

    int status = reading_run(&plan, arguments);
    view_free_heading(&settings.heading);
    return status;
}

const struct command view_command = {
    .name = "view",
    .usage = "[FILE...] [-o PAGE.html | --serve [PORT]] [OPTIONS]",
    .summary = "one web page: flame graph, functions, timeline and latencies",
    .examples = "sonde view\n"
                "sonde view --serve\n"
                "sonde view --before profile.sonde.old\n"
                "sonde view --time 1.2s..1.3s -o spike.html\n"
                "sonde view fleet/*.sonde --no-open\n",
    .run = run_view,
};
