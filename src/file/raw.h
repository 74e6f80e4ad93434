/*
 * A recording that holds its source's own bytes instead of events, as the source's decoder sees it.
 * The bytes got there as pieces: see `take_raw` in stream.h.
 */
#ifndef FILE_RAW_H
#define FILE_RAW_H

#include "file/index.h"
#include "file/section.h"

struct image_cache;

/* One or more whole pieces of one channel. */
struct raw_chunk {
    uint32_t channel;
    bool follows_on; /* false if some of the channel before it is missing, as after a ring */
    uint64_t start;  /* of its first piece */
    uint64_t end;    /* of its last */
    struct chunk_place place;
};

/* It outlives the stream that is decoded from it. */
struct raw_recording {
    /* As recorded. The decoder adds to it, and makes it its stream's, but does not free it. */
    struct catalog *catalog;
    struct track_type *type;         /* of the source whose bytes they are */
    VECTOR(struct raw_chunk) chunks; /* in the file's order, so each channel's are in order */

    int descriptor;
    const char *path; /* for messages */
    struct image_cache *images;
    const void *settings; /* of the format that has the source's name; null if there is none */
    enum unit unit;       /* what --unit asks for, or UNITS */
    bool wants_blocks;
    bool wants_steps;
    bool shows_inlined;
    bool hides_inlined;
    bool ignores_lines;
};

/* One thread's means of reading chunks. All zero is a fresh one. */
struct raw_buffer {
    byte_buffer bytes;
    byte_buffer payload;
    struct section_codec codec;
};

/* Fills in `chunks`. */
void raw_list_chunks(struct raw_recording *recording, const struct chunk_index *index);

/*
 * Puts a chunk's bytes in `buffer->bytes`. If it is damaged, there is a gap and the result
 * is false. Chunks may be read in any order, and by several threads at once.
 */
bool raw_read(const struct raw_recording *recording, const struct raw_chunk *chunk,
              struct raw_buffer *buffer);

void raw_buffer_free(struct raw_buffer *buffer);

#endif
