/* Cuts the start off a chunk of events. */
#ifndef FILE_TRIM_H
#define FILE_TRIM_H

#include "file/columns.h"

/*
 * Leaves the events from a time on, which must be no later than the chunk's end, and changes the
 * header to match. The calls that are open then become the stack that it starts with.
 */
void trim_chunk(struct columns *columns, struct chunk_header *header, uint64_t start,
                struct catalog *catalog);

#endif
