#include "cli/console.h"
#include "cli/view.h"
#include "cli/writing.h"
#include "os/files.h"
#include "views/html/served_page.h"

#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

struct serving {
    struct reading *reading;
    VECTOR(struct stat) files; /* as they were before the page was made */
    atomic_bool is_ending;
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
        const char *path = serving->reading->input.paths.items[i];
        const struct stat *then = &serving->files.items[i];
        struct stat now = state_of(path);

        if (now.st_ino != then->st_ino || now.st_size != then->st_size ||
            memcmp(&now.st_mtim, &then->st_mtim, sizeof(now.st_mtim)) != 0) {
            error_set(error, ERROR_MISMATCH, "%s has changed since this page was made", path);
            return error_advise(error, "start `sonde view --serve` again");
        }
    }
    return true;
}

/* The filters of the command line stay, so the selection can only narrow them. */
static bool narrow_filter(const struct serving *serving, const struct page_selection *selection,
                          struct filter *filter, struct error *error)
{
    struct time_range *time = &filter->time;

    if (selection->phase && !filter_keeps_phase(&serving->reading->input.filter, selection->phase))
        return error_set(error, ERROR_USAGE, "--phase leaves that phase out");
    if (!selection->time.end)
        return true;

    time->start = MAX(time->start, selection->time.start);
    time->end = time->end ? MIN(time->end, selection->time.end) : selection->time.end;
    return time->start < time->end || error_set(error, ERROR_USAGE, "--time leaves that time out");
}

static bool write_selection(void *context, const struct page_selection *selection, FILE *file,
                            struct error *error)
{
    struct serving *serving = context;
    struct reading *reading = serving->reading;
    AUTO_FREE char *title = writing_title(reading);
    char *any = "*";
    struct filter filter = reading->input.filter;
    struct pass pass = {.is_cancelled = &serving->is_ending};
    struct page page;

    filter.exact_phase = selection->phase;
    if (selection->phase)
        filter.phases = (text_list){&any, 1, 1};

    bool ok = check_unchanged(serving, error) &&
              narrow_filter(serving, selection, &filter, error) &&
              pass_open(&pass, reading, &filter, 0, error);
    if (ok) {
        page_start(&page, pass.stream->catalog);
        ok = view_fill_page(reading, &pass, &page, error);
        if (ok)
            page_write_data(&page, title, &pass.profile, &pass.supplements, file);
        page_free(&page);
    }
    pass_free(&pass);
    reading->input.active_filter = &reading->input.filter;
    return ok;
}

/* For the caller to free; or null. */
static char *make_html(struct reading *reading, struct page *page, struct error *error)
{
    struct pass *pass = &reading->pass;
    AUTO_FREE char *title = writing_title(reading);
    char *html = NULL;
    size_t size;

    if (!(page->timeline.store = span_store_open(error)) ||
        !view_fill_page(reading, pass, page, error) ||
        !span_store_finish(page->timeline.store, error))
        return NULL;

    FILE *file = open_memstream(&html, &size);
    if (file) {
        __fsetlocking(file, FSETLOCKING_BYCALLER);
        page_write(page, title, &pass->profile, &pass->supplements, file);
    }
    if (!file || fclose(file) != 0) {
        error_set_system(error, "cannot make the page");
        text_replace(&html, NULL);
    }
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

bool view_serve(struct reading *reading, const struct view_settings *settings, struct error *error)
{
    struct serving serving = {.reading = reading};
    struct page page;

    uint64_t port = 0;
    units_parse_count(settings->port, &port, IGNORED_ERROR);

    /* A port that is taken is better learnt of before a long recording is read. */
    struct http_server *server = http_server_open((uint16_t)port, error);
    if (!server)
        return false;

    vector_each(path, &reading->input.paths)
        vector_push(&serving.files, state_of(*path));
    page_start(&page, reading->pass.stream->catalog);

    AUTO_FREE char *html = make_html(reading, &page, error);
    struct served_page served = {&page,
                                 html,
                                 write_selection,
                                 &serving,
                                 PTHREAD_MUTEX_INITIALIZER,
                                 PTHREAD_MUTEX_INITIALIZER};
    bool ok = html && serve_until_signal(server, &served, settings, error);

    serving.is_ending = true;
    http_server_close(server);
    page_free(&page);
    vector_free(&serving.files);
    return ok;
}
