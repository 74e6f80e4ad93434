#include "analysis/timeline/merged_spans.h"

uint64_t merged_spans_next_resolution(uint64_t resolution)
{
    return resolution + MIN(resolution / 2 + 1, UINT64_MAX - resolution);
}

/* The list never grows, so what is appended never overtakes what is read. */
void merged_spans_coarsen(merged_span_list *list, uint64_t resolution)
{
    size_t count = list->count;

    list->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct merged_span span = list->items[i];
        merged_spans_append(list, &span, resolution);
    }
}

void merged_spans_clear(merged_span_list *list)
{
    vector_each(span, list)
        merged_span_free_text(span);
    list->count = 0;
}

void merged_spans_free(merged_span_list *list)
{
    merged_spans_clear(list);
    vector_free(list);
}
