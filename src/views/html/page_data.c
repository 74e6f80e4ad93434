#include "views/html/page_data.h"

#include "views/html/page_writer.h"
#include "views/render/trust.h"

/* With the budgets of the other parts, this keeps a page under 10 MB. */
#define ROW_BYTES 1800000

/* A row of the report and its histogram, without their texts. */
#define BYTES_A_ROW 320

static size_t name_length(const struct catalog *catalog, uint32_t function)
{
    return strlen(catalog_function_name(catalog, function, &(struct spare_name){0}));
}

size_t page_data_row_limit(const struct report_part *whole)
{
    const struct catalog *catalog = whole->profile->catalog;
    size_t bytes = 0;
    size_t count = 0;

    for (; count < whole->rows.count && bytes < ROW_BYTES; count++) {
        uint32_t function = whole->rows.items[count].function;
        const char *file = catalog->functions.items[function].file;
        bytes += BYTES_A_ROW + name_length(catalog, function) + (file ? strlen(file) : 0);
    }
    return count;
}

static void put_heading(struct page_writer *writer, const struct page_heading *heading)
{
    struct json *json = &writer->json;
    AUTO_FREE char *cost = trust_describe_cost(writer->profile);
    AUTO_FREE char *preemption = trust_describe_preemption(writer->catalog);
    AUTO_FREE char *tracks = trust_describe_tracks(writer->profile->choice);

    json_text(json, "title", heading->title);
    json_texts(json, "arguments", &heading->arguments);
    json_texts(json, "filters", &heading->filters);
    json_text(json, "cost", cost);
    json_text(json, "preemption", preemption);
    json_text(json, "tracks", tracks);
    json_text(json, "placing", trust_describe_placing(writer->profile->choice));
    json_text(json, "totals", trust_describe_totals(writer->profile->type));
    json_flag(json, "stacks", writer->profile->type->capabilities & HAS_STACKS);
    json_open_array(json, "facts");
    vector_each(entry, &metadata_of(writer->catalog)->entries) {
        json_open_tuple(json, NULL);
        json_text(json, NULL, entry->code);
        json_text(json, NULL, entry->text);
        json_close(json);
    }
    json_close(json);
}

void page_data_write(const struct page *page, const struct page_heading *heading,
                     const struct report *report, FILE *file)
{
    const struct report_part *whole = &report->whole;
    struct page_writer writer;

    page_writer_start(&writer, page, file);
    writer.profile = whole->profile;
    if (writer.rows < whole->rows.count)
        page_leave_out(&writer,
                       text_format("The table has the %s functions with the largest totals, of %s.",
                                   units_count(writer.rows).text,
                                   units_count(whole->rows.count).text));

    put_heading(&writer, heading);
    json_flag(&writer.json, "served", page->timeline.store);
    page_put_threads(&writer);
    if ((writer.profile->type->capabilities & HAS_TIMELINE) && page->timeline.tracks.count)
        page_put_timeline(&writer, &page->timeline);
    else
        json_null(&writer.json, "timeline");
    page_put_call_edges(&writer);
    page_put_histograms(&writer);
    page_put_longest_calls(&writer, whole);
    page_put_names(&writer);

    json_texts(&writer.json, "left_out", &writer.left_out);
    page_writer_end(&writer);
}

void page_data_write_zoom(const struct page *page, const struct timeline *part, FILE *file)
{
    struct page_writer writer;

    page_writer_start(&writer, page, file);
    page_put_timeline(&writer, part);
    page_put_names(&writer);
    page_writer_end(&writer);
}
