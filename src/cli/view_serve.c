#include "cli/console.h"
#include "cli/view.h"
#include "os/files.h"
#include "views/html/served_page.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

struct serving {
    struct viewing *viewing;
    VECTOR(struct stat) files; /* as they were before the page was made */
};

/* A pipe was copied when it was read, so only a regular file can change. */
static struct stat state_of(const char *path)
{
    struct stat state;

    if (strcmp(path, "-") == 0 || stat(path, &state) != 0 || !S_ISREG(state.st_mode))
        return (struct stat){0};
    return state;
}

static bool check_unchanged(const struct serving *serving, struct error *error)
{
    for (size_t i = 0; i < serving->files.count; i++) {
        const char *path = serving->viewing->reading->input.paths.items[i];
        struct stat now = state_of(path);

        if (!file_is_unchanged(&serving->files.items[i], &now)) {
            error_set(error, ERROR_MISMATCH, "%s has changed since this page was made", path);
            return error_advise(error, "start `sonde view --serve` again");
        }
    }
    return true;
}

static bool write_selection(void *context, const struct page_selection *selection, FILE *file,
                            struct error *error)
{
    struct serving *serving = context;
    if (!check_unchanged(serving, error))
        return false;

    AUTO_FREE char *part = view_read_part(serving->viewing, selection, SIZE_MAX, error);
    if (part)
        fputs(part, file);
    return part;
}

/* For the caller to free; or null. */
static char *make_html(struct viewing *viewing, struct error *error)
{
    struct page_buffer buffer;

    viewing->page.timeline.store = span_store_open(error);
    if (!viewing->page.timeline.store)
        return NULL;

    bool ok = view_write_page(viewing, page_buffer_open(&buffer), error);
    char *html = page_buffer_close(&buffer);
    if (!ok)
        text_replace(&html, NULL);
    return html;
}

/*
 * Other users can read a command line, so the browser gets a private file that leads to the
 * address. Returns its path, for the caller to remove and free; or null.
 */
static char *open_address_in_browser(const char *address)
{
    char *path = text_format("%s/sonde-XXXXXX.html", file_temporary_directory());
    AUTO_CLOSE int descriptor = mkstemps(path, (int)strlen(".html"));

    if (descriptor < 0) {
        free(path);
        return NULL;
    }
    dprintf(descriptor, "<!DOCTYPE html><meta http-equiv=\"refresh\" content=\"0; url=%s\">\n",
            address);
    view_open_in_browser(path);
    return path;
}

static bool serve_until_signal(struct http_server *server, struct served_page *served,
                               const struct view_settings *settings, struct error *error)
{
    const char *address = http_server_address(server);
    sigset_t endings;
    int ending;

    /* The browser starts first, as it would inherit the blocked signals. */
    AUTO_FREE char *link = view_wants_browser(settings) ? open_address_in_browser(address) : NULL;

    sigemptyset(&endings);
    sigaddset(&endings, SIGHUP);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    bool ok = http_server_start(server, served_page_answer, served, error);
    if (ok) {
        console_say("serving the page at this address, until you press Ctrl-C");
        puts(address);
        fflush(stdout);
        sigwait(&endings, &ending);
    }
    if (link)
        unlink(link);
    return ok;
}

bool view_serve(struct viewing *viewing, struct error *error)
{
    const struct view_settings *settings = viewing->settings;
    struct serving serving = {viewing};

    uint64_t port = 0;
    units_parse_count(settings->port, &port, IGNORED_ERROR);

    /* A port that is taken is better learnt of before a long recording is read. */
    struct http_server *server = http_server_open((uint16_t)port, error);
    if (!server)
        return false;

    vector_each(path, &viewing->reading->input.paths)
        vector_push(&serving.files, state_of(*path));

    AUTO_FREE char *html = make_html(viewing, error);
    struct served_page served = {
        &viewing->page,           html, write_selection, &serving, PTHREAD_MUTEX_INITIALIZER,
        PTHREAD_MUTEX_INITIALIZER};
    bool ok = html && serve_until_signal(server, &served, settings, error);

    viewing->is_cancelled = true;
    http_server_close(server);
    vector_free(&serving.files);
    return ok;
}
