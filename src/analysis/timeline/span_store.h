/*
 * Every span of a timeline, in a temporary file, from which any stretch of time can be read at any
 * resolution in about the same time.
 *
 * Each lane is cut into tiles of a few thousand spans. A tile of the next level holds sixteen of
 * those, merged until it is no larger than one, and so on up to a single tile. Reading takes the
 * coarsest tiles that are fine enough. Memory holds only where the tiles are.
 */
#ifndef ANALYSIS_TIMELINE_SPAN_STORE_H
#define ANALYSIS_TIMELINE_SPAN_STORE_H

#include "analysis/timeline/merged_spans.h"

/* The spans that touch a stretch of time, whole. Both ends belong to the stretch. */
struct span_query {
    uint64_t start;
    uint64_t end;
    uint64_t resolution;
};

struct span_store *span_store_open(struct error *error);

/* Lanes are numbered from 0, and each gets its spans in order of their ends. The text is copied. */
void span_store_add(struct span_store *store, size_t lane, const struct merged_span *span);

/* Once all spans are added. Any failure to write them is reported here. */
bool span_store_finish(struct span_store *store, struct error *error);

/* How many spans span_store_read() would unpack. This reads nothing. */
uint64_t span_store_cost(const struct span_store *store, size_t lane,
                         const struct span_query *query);

/* Appends the spans to a list, at the query's resolution. For one thread at a time. */
bool span_store_read(struct span_store *store, size_t lane, const struct span_query *query,
                     merged_span_list *spans, struct error *error);

/* It may be null. */
void span_store_close(struct span_store *store);

#endif
