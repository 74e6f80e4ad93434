/* `sonde dump` for any stream: one event a line, as offset, name and fields. */
#ifndef FILE_DUMP_H
#define FILE_DUMP_H

#include "model/stream.h"

#include <stdio.h>

/*
 * Straight from a recording, chunks are listed too, and an event's offset is its chunk's. From any
 * other stream, the offset counts events.
 */
struct dump {
    struct sink sink;
    const struct stream *stream;
    FILE *file;
    uint64_t offset;
    bool is_in_inlined; /* such a frame was just pushed, so a sample has an address */
};

void dump_start(struct dump *dump, const struct stream *stream, FILE *file);

#endif
