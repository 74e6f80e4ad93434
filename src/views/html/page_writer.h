/* What the files that write a page's detail share. page/data.js describes what they write. */
#ifndef VIEWS_HTML_PAGE_WRITER_H
#define VIEWS_HTML_PAGE_WRITER_H

#include "analysis/tree/report.h"
#include "views/html/page.h"
#include "views/render/json.h"

/* The page numbers functions by their rows, and goes on from there for those that have none. */
struct page_writer {
    const struct page *page;
    const struct catalog *catalog;
    const struct profile *profile; /* null for a zoom */
    struct json json;

    size_t rows;
    struct map numbers; /* from a function to 1 + its number */
    id_list rowless;
    size_t name_bytes;
    bool lacks_names;
    text_list left_out;
};

void page_writer_start(struct page_writer *writer, const struct page *page, FILE *file);
void page_writer_end(struct page_writer *writer);

/* Gives a function its number, if it has none yet. */
uint64_t page_number_function(struct page_writer *writer, uint32_t function);

/* Writes that number, as a member of an array. */
void page_put_function(struct page_writer *writer, uint32_t function);

/* "names", after the last page_put_function(). */
void page_put_names(struct page_writer *writer);

/* Takes over a sentence for the Trust tab, on something that found no room. */
void page_leave_out(struct page_writer *writer, char *sentence);

/* At least as many bytes as a text takes in JSON. */
size_t page_text_bytes(const char *text);

/* page_paths.c: "threads" and "links". */
void page_put_threads(struct page_writer *writer);
void page_put_call_edges(struct page_writer *writer);

/* page_timeline.c: "timeline", of the page's own or of a zoom into it. */
void page_put_timeline(struct page_writer *writer, const struct timeline *timeline);

/* page_latencies.c: "histograms" and "longest". */
void page_put_histograms(struct page_writer *writer);
void page_put_longest_calls(struct page_writer *writer, const struct report_part *whole);

#endif
