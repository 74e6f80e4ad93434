/*
 * Gives a file's chunks of events in order of their start. It holds only the pages of the index
 * that overlap in time, so its memory does not grow with the length of a recording.
 */
#ifndef FILE_CHUNK_ORDER_H
#define FILE_CHUNK_ORDER_H

#include "file/index.h"

/* All zero but for the first two members is a fresh one. */
struct chunk_order {
    int descriptor;
    const struct chunk_index *index;
    size_t next_page;
    chunk_place_list page;
    chunk_place_list heap; /* the earliest is first */
};

/* Returns false at the end. */
bool chunk_order_next(struct chunk_order *order, struct chunk_place *place);

void chunk_order_free(struct chunk_order *order);

#endif
