/* What a page holds beside the JSON report, each part within a budget. page/data.js reads it. */
#ifndef VIEWS_HTML_PAGE_DATA_H
#define VIEWS_HTML_PAGE_DATA_H

#include "views/html/page.h"
#include "views/report/report_formats.h"

/* How many of the rows there is room for. */
size_t page_data_row_limit(const struct report_part *whole);

void page_data_write(const struct page *page, const struct page_heading *heading,
                     const struct report *report, FILE *file);

/*
 * A part of a written page's timeline, from timeline_zoom(), as {"timeline": ..., "names": ...}.
 * Functions that have rows are numbered as in the page. The others go by these names.
 */
void page_data_write_zoom(const struct page *page, const struct timeline *part, FILE *file);

#endif
