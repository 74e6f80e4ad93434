/* `sonde view`: one HTML file that holds a profile, and the script that shows it. */
#ifndef VIEWS_HTML_PAGE_H
#define VIEWS_HTML_PAGE_H

#include "analysis/timeline/timeline.h"
#include "analysis/tree/profile.h"
#include "analysis/tree/supplements.h"
#include "base/bytes.h"
#include "views/html/page_calls.h"
#include "views/html/page_texts.h"

#include <stdio.h>

/* How many of the longest calls in each bar of a histogram are kept. */
#define PAGE_CALLS_A_BAR 3
#define PAGE_SERVED_CALLS_A_BAR 20

struct page {
    struct sink sink; /* give it the batches, if they have times, and then finish the spans */
    struct spans spans;
    struct timeline timeline;
    struct page_calls calls;
    struct page_texts texts;

    struct time_range window; /* from --time; or all zero */

    /* Set this if the page is of a part of another. It then has no timeline of its own. */
    const struct page *whole;

    /* Once it is written: the timeline's unit, and the function in each row of its table. */
    enum unit clock;
    id_list rows;
};

/* The part of a run of a phase that lies in the page's window. All zero if none does. */
struct time_range page_clip_phase(const struct page *page, const struct phase *phase);

/* What the page says about the command that made it. */
struct page_heading {
    char *title;
    text_list arguments; /* of `sonde view`, without those that say where the page goes */
    text_list filters;   /* options and their values, in turn */
};

/* A part of a recording. All zero is the whole. */
struct page_selection {
    struct time_range time; /* on the recording's clock */
    const char *phase;      /* or null */
    const char *track;      /* the name of a kind, to show instead of the page's own; or null */
};

/* The JSON of one profile. page/data.js describes it. The last two may be null. */
struct page_json {
    char *report;
    char *detail;
    char *waits;
    char *listings;
};

/* A text that is being written through a stream. It must not move while it is open. */
struct page_buffer {
    FILE *file;
    byte_buffer bytes;
};

FILE *page_buffer_open(struct page_buffer *buffer);

/* Returns the text, for the caller to free. */
char *page_buffer_close(struct page_buffer *buffer);

void page_start(struct page *page, const struct catalog *catalog);

/* Gives the report and the detail. The profile and the supplements heard the page's batches. */
struct page_json page_make_json(struct page *page, const struct page_heading *heading,
                                const struct profile *profile,
                                const struct supplements *supplements);

/* JSON that stands in for waits or listings, and says why there are none. The caller frees it. */
char *page_explain(const char *reason);

size_t page_json_size(const struct page_json *json);
void page_json_free(struct page_json *json);

/* How many bytes more a page can take, if it has this much JSON. */
size_t page_room(size_t used);

/* Writes the report, the detail and `extras`, which is JSON too, into the template. */
void page_write(const struct page_json *json, const char *extras, bool is_served, FILE *file);

void page_free(struct page *page);

#endif
