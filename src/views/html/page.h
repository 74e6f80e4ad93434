/* `sonde view`: one HTML file that holds a profile, and the script that shows it. */
#ifndef VIEWS_HTML_PAGE_H
#define VIEWS_HTML_PAGE_H

#include "analysis/stats/latency.h"
#include "analysis/timeline/timeline.h"
#include "analysis/tree/profile.h"
#include "analysis/tree/supplements.h"

#include <stdio.h>

/* A function's timed spans. As in latency_count_octaves(), counts[i] are those below 2^i. */
struct page_histogram {
    enum unit unit;
    bool is_interrupt;
    uint64_t counts[LATENCY_OCTAVES];
};

struct page {
    struct spans spans; /* give its sink the batches, if they have times, and then finish it */
    struct timeline timeline;
    VECTOR(struct page_histogram *) histograms; /* by function; null if it has none */

    /* Once it is written: the timeline's unit, and the function in each row of its table. */
    enum unit clock;
    id_list rows;
};

void page_start(struct page *page, const struct catalog *catalog);

/* The profile and the supplements heard the same batches. */
void page_write(struct page *page, const char *title, const struct profile *profile,
                const struct supplements *supplements, FILE *file);

/* Only the page's two pieces of JSON, as {"report": ..., "detail": ...}. */
void page_write_data(struct page *page, const char *title, const struct profile *profile,
                     const struct supplements *supplements, FILE *file);

void page_free(struct page *page);

#endif
