#include "views/html/served_page.h"

#include "views/html/page_data.h"

#define WIDEST_VIEW 16384

/* Leaves the number alone if the request does not have it. */
static bool read_number(const struct http_request *request, const char *name, uint64_t *number,
                        struct error *error)
{
    const char *text = http_request_parameter(request, name);

    return !text || units_parse_count(text, number, error) || error_prefix(error, "%s", name);
}

static bool read_time(const struct served_page *served, const struct http_request *request,
                      struct time_range *time, struct error *error)
{
    uint64_t origin = timeline_origin(&served->page->timeline);
    uint64_t from = 0;
    uint64_t to = 0;

    if (!read_number(request, "from", &from, error) || !read_number(request, "to", &to, error))
        return false;
    if (from >= to || to > UINT64_MAX - origin)
        return error_set(error, ERROR_USAGE, "`from` and `to` are not a stretch of this timeline");

    *time = (struct time_range){origin + from, origin + to};
    return true;
}

static bool answer_timeline(struct served_page *served, const struct http_request *request,
                            FILE *reply, struct error *error)
{
    struct timeline_view view = {.tracks = TIMELINE_MOST_TRACKS};
    struct timeline part = {0};

    if (!read_time(served, request, &view.time, error) ||
        !read_number(request, "pixels", &view.pixels, error) ||
        !read_number(request, "first_track", &view.first_track, error) ||
        !read_number(request, "tracks", &view.tracks, error))
        return false;
    if (!view.pixels || view.pixels > WIDEST_VIEW)
        return error_set(error, ERROR_USAGE, "`pixels` must be from 1 to %d", WIDEST_VIEW);

    pthread_mutex_lock(&served->zooming);
    bool ok = timeline_zoom(&served->page->timeline, &view, &part, error);
    pthread_mutex_unlock(&served->zooming);

    if (ok)
        page_data_write_zoom(served->page, &part, reply);
    timeline_free_tracks(&part);
    return ok;
}

static bool answer_data(struct served_page *served, const struct http_request *request, FILE *reply,
                        struct error *error)
{
    struct page_selection selection = {.phase = http_request_parameter(request, "phase"),
                                       .track = http_request_parameter(request, "track")};
    bool has_time =
        http_request_parameter(request, "from") || http_request_parameter(request, "to");

    if (has_time && !read_time(served, request, &selection.time, error))
        return false;

    pthread_mutex_lock(&served->reading);
    bool ok = served->write_data(served->context, &selection, reply, error);
    pthread_mutex_unlock(&served->reading);
    return ok;
}

bool served_page_answer(void *context, struct http_request *request, FILE *reply,
                        struct error *error)
{
    struct served_page *served = context;

    if (!*request->path) {
        request->content_type = "text/html; charset=utf-8";
        fputs(served->html, reply);
        return true;
    }

    request->content_type = "application/json";
    if (strcmp(request->path, "timeline") == 0)
        return answer_timeline(served, request, reply, error);
    if (strcmp(request->path, "data") == 0)
        return answer_data(served, request, reply, error);
    return error_set(error, ERROR_NOT_FOUND, "there is nothing at this address");
}
