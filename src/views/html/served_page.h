/*
 * What `sonde view --serve` answers, below its address. Times count from the timeline's origin.
 *
 *   (nothing)   the page
 *   timeline    the spans between `from` and `to`, for a view that is `pixels` wide. With
 *               `first_track` and `tracks`, only those tracks have spans.
 *   data        the page's report and detail anew, for the time between `from` and `to`, for a
 *               `phase`, for a kind of `track`, or for several of those at once
 */
#ifndef VIEWS_HTML_SERVED_PAGE_H
#define VIEWS_HTML_SERVED_PAGE_H

#include "base/units.h"
#include "os/http_server.h"
#include "views/html/page.h"

#include <pthread.h>

struct served_page {
    const struct page *page; /* it has been written, and its timeline's store is finished */
    const char *html;

    /* Reads the recording again, and writes the JSON of that part. Calls do not overlap. */
    bool (*write_data)(void *context, const struct page_selection *selection, FILE *file,
                       struct error *error);
    void *context;

    pthread_mutex_t zooming;
    pthread_mutex_t reading;
};

/* An http_handler, whose context is a served page. */
bool served_page_answer(void *context, struct http_request *request, FILE *reply,
                        struct error *error);

#endif
