#include "views/html/page.h"

#include "views/html/page_data.h"
#include "views/render/json.h"

#include <assert.h>
#include <stdio_ext.h>

/* A little under 10 MB, as what is said about the parts that were left out takes room too. */
#define MOST_BYTES 9900000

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

static ssize_t append(void *context, const char *bytes, size_t size)
{
    buffer_put(&((struct page_buffer *)context)->bytes, bytes, size);
    return (ssize_t)size;
}

/* Unlike open_memstream(), this runs out of memory as every other allocation does. */
FILE *page_buffer_open(struct page_buffer *buffer)
{
    *buffer = (struct page_buffer){0};
    buffer->file = fopencookie(buffer, "w", (cookie_io_functions_t){.write = append});
    assert(buffer->file);
    __fsetlocking(buffer->file, FSETLOCKING_BYCALLER);
    return buffer->file;
}

char *page_buffer_close(struct page_buffer *buffer)
{
    fclose(buffer->file);
    buffer_put(&buffer->bytes, "", 1);
    return (char *)buffer->bytes.items;
}

static inline void keep_span(struct page *page, const struct span *span)
{
    if (span->is_timed)
        page_calls_add(&page->calls, span);
    if (LIKELY(!page->whole))
        timeline_add_span(&page->timeline, span);
}

static void keep_span_with_text(struct page *page, const struct span *span)
{
    AUTO_FREE char *text = page_texts_end(&page->texts, span);
    struct span described = *span;

    described.text = text;
    keep_span(page, &described);
}

static void take_span(void *context, const struct span *span)
{
    struct page *page = context;

    if (UNLIKELY(span->detail || page->spans.begin) && span->kind < SPAN_MARK)
        keep_span_with_text(page, span);
    else
        keep_span(page, span);
}

static void begin_span(void *context, const struct span *span)
{
    page_texts_begin(&((struct page *)context)->texts, span);
}

/* Hearing of each frame's start takes time, and most recordings have no arguments. */
static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct spans *spans = &CONTAINER_OF(sink, struct page, sink)->spans;

    if (!spans->begin && page_texts_are_needed(batch))
        spans->begin = begin_span;
    return spans->sink.take(&spans->sink, batch, error);
}

void page_start(struct page *page, const struct catalog *catalog)
{
    *page = (struct page){.sink.take = take_batch, .calls.limit = PAGE_CALLS_A_BAR};
    spans_start(&page->spans, catalog, take_span, page);
}

struct page_json page_make_json(struct page *page, const struct page_heading *heading,
                                const struct profile *profile,
                                const struct supplements *supplements)
{
    struct report report = {.order = ORDER_TOTAL};
    struct page_json json = {0};
    struct page_buffer buffer;

    report_fill(&report, profile, supplements);
    report.whole.shown = page_data_row_limit(&report.whole);
    page->clock = profile->type->clock;
    for (size_t i = 0; i < report.whole.shown; i++)
        vector_push(&page->rows, report.whole.rows.items[i].function);

    report_json(&report, &(struct output){page_buffer_open(&buffer)}, IGNORED_ERROR);
    json.report = page_buffer_close(&buffer);
    page_data_write(page, heading, &report, page_buffer_open(&buffer));
    json.detail = page_buffer_close(&buffer);

    report_free(&report);
    return json;
}

char *page_explain(const char *reason)
{
    struct page_buffer buffer;
    struct json json;

    json_begin(&json, page_buffer_open(&buffer));
    json_text(&json, "reason", reason);
    json_close(&json);
    return page_buffer_close(&buffer);
}

size_t page_json_size(const struct page_json *json)
{
    return strlen(json->report) + strlen(json->detail) + (json->waits ? strlen(json->waits) : 0) +
           (json->listings ? strlen(json->listings) : 0);
}

void page_json_free(struct page_json *json)
{
    free(json->report);
    free(json->detail);
    free(json->waits);
    free(json->listings);
    *json = (struct page_json){0};
}

size_t page_room(size_t used)
{
    used += sizeof(template) + sizeof(style) + sizeof(script);
    return MOST_BYTES - MIN(used, MOST_BYTES);
}

void page_write(const struct page_json *json, const char *extras, bool is_served, FILE *file)
{
    const char *const slots[][2] = {
        {"/* connections */", is_served ? "'self'" : "'none'"},
        {"/* style */", style},
        {"/* report */", json->report},
        {"/* detail */", json->detail},
        {"/* extras */", extras},
        {"/* script */", script},
    };
    const char *rest = template;

    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        const char *slot = strstr(rest, slots[i][0]);

        assert(slot);
        fwrite(rest, 1, (size_t)(slot - rest), file);
        fputs(slots[i][1], file);
        rest = slot + strlen(slots[i][0]);
    }
    fputs(rest, file);
}

void page_free(struct page *page)
{
    page_calls_free(&page->calls);
    page_texts_free(&page->texts);
    vector_free(&page->rows);
    timeline_free_tracks(&page->timeline);
}
