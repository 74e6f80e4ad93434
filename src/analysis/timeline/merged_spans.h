/*
 * Lists of spans at a resolution. A span that is shorter than the resolution loses its callees, and
 * merges with short neighbours. At a resolution of 0, every span stays as it is.
 */
#ifndef ANALYSIS_TIMELINE_MERGED_SPANS_H
#define ANALYSIS_TIMELINE_MERGED_SPANS_H

#include "analysis/timeline/spans.h"

/* One span, or several that were merged. */
struct merged_span {
    uint64_t start;
    uint64_t end;
    uint64_t count;   /* of spans at this depth */
    uint64_t longest; /* the length of the first of the longest, which the rest describes */
    char *text;       /* or null; the list that holds the span owns it */
    uint32_t function;
    uint16_t error;
    uint8_t depth;
    uint8_t kind;
    struct span_wait wait;
};

/* In order of their ends, so callees come before their callers. */
typedef VECTOR(struct merged_span) merged_span_list;

static inline bool merged_span_is_short(const struct merged_span *span, uint64_t resolution)
{
    return span->end - span->start < resolution;
}

static inline void merged_span_free_text(const struct merged_span *span)
{
    if (UNLIKELY(span->text))
        free(span->text);
}

static inline void merged_span_absorb(struct merged_span *into, const struct merged_span *next)
{
    uint64_t start = into->start;
    uint64_t count = into->count + next->count;

    if (next->longest > into->longest) {
        merged_span_free_text(into);
        *into = *next;
    } else {
        merged_span_free_text(next);
    }
    into->start = start;
    into->end = next->end;
    into->count = count;
}

/* Takes over the span's text. The list may get shorter. */
static inline void merged_spans_append(merged_span_list *list, const struct merged_span *span,
                                       uint64_t resolution)
{
    if (merged_span_is_short(span, resolution)) {
        /* The last spans that are deeper than the new one are its callees. */
        for (; list->count && vector_last(list)->depth > span->depth; list->count--)
            merged_span_free_text(vector_last(list));

        /* A last one of the same depth has the same caller. */
        struct merged_span *last = list->count ? vector_last(list) : NULL;
        if (last && last->depth == span->depth && merged_span_is_short(last, resolution) &&
            span->start - last->end < resolution) {
            merged_span_absorb(last, span);
            return;
        }
    }
    vector_push(list, *span);
}

/* The resolution to try when this one leaves too many spans. It stops at UINT64_MAX. */
uint64_t merged_spans_next_resolution(uint64_t resolution);

/* Brings a list to a coarser resolution, in place. */
void merged_spans_coarsen(merged_span_list *list, uint64_t resolution);

/* Empties the list, and keeps its memory. */
void merged_spans_clear(merged_span_list *list);

void merged_spans_free(merged_span_list *list);

#endif
