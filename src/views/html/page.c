#include "views/html/page.h"

#include "views/html/page_data.h"

#include <assert.h>

/* From page/, by page/embed.sh. */
static const char template[] = {
#include "page_template.inc"
};
static const char style[] = {
#include "page_style.inc"
};
static const char script[] = {
#include "page_script.inc"
};

static void count_latency(struct page *page, const struct span *span)
{
    struct page_histogram **histogram = vector_reach(&page->histograms, span->function);

    if (UNLIKELY(!*histogram)) {
        *histogram = memory_new(struct page_histogram);
        (*histogram)->unit = span->latency_unit;
        (*histogram)->is_interrupt = span->kind == SPAN_INTERRUPT;
    }
    (*histogram)->counts[span->latency ? 64 - __builtin_clzll(span->latency) : 0]++;
}

static void take_span(void *context, const struct span *span)
{
    struct page *page = context;

    /* Calls with results have their histograms in the report. */
    if (span->is_timed && (span->kind == SPAN_CALL || span->kind == SPAN_INTERRUPT))
        count_latency(page, span);
    timeline_add_span(&page->timeline, span);
}

void page_start(struct page *page, const struct catalog *catalog)
{
    *page = (struct page){0};
    spans_start(&page->spans, catalog, take_span, page);
}

/* Copies the template up to a slot, and returns what follows the slot. */
static const char *copy_until(const char *text, const char *slot, FILE *file)
{
    const char *found = strstr(text, slot);

    assert(found);
    fwrite(text, 1, (size_t)(found - text), file);
    return found + strlen(slot);
}

static void fill_report(struct page *page, const struct profile *profile,
                        const struct supplements *supplements, struct report *report)
{
    *report = (struct report){.order = ORDER_TOTAL};
    report_fill(report, profile, supplements);
    report->whole.shown = page_data_row_limit(&report->whole);

    page->clock = profile->type->clock;
    for (size_t i = 0; i < report->whole.shown; i++)
        vector_push(&page->rows, report->whole.rows.items[i].function);
}

void page_write(struct page *page, const char *title, const struct profile *profile,
                const struct supplements *supplements, FILE *file)
{
    struct report report;

    fill_report(page, profile, supplements, &report);

    const char *rest = copy_until(template, "/* style */", file);
    fputs(style, file);
    rest = copy_until(rest, "/* report */", file);
    report_json(&report, &(struct output){file}, &(struct error){0});
    rest = copy_until(rest, "/* detail */", file);
    page_data_write(page, title, &report, file);
    rest = copy_until(rest, "/* script */", file);
    fputs(script, file);
    fputs(rest, file);
    report_free(&report);
}

void page_write_data(struct page *page, const char *title, const struct profile *profile,
                     const struct supplements *supplements, FILE *file)
{
    struct report report;

    fill_report(page, profile, supplements, &report);
    fputs("{\"report\": ", file);
    report_json(&report, &(struct output){file}, &(struct error){0});
    fputs(", \"detail\": ", file);
    page_data_write(page, title, &report, file);
    fputs("}\n", file);
    report_free(&report);
}

void page_free(struct page *page)
{
    vector_each(histogram, &page->histograms)
        free(*histogram);
    vector_free(&page->histograms);
    vector_free(&page->rows);
    timeline_free_tracks(&page->timeline);
}
