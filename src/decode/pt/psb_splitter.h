/* Cuts a buffer at PSBs, where decoding needs nothing that came before, into pieces of work. */
#ifndef DECODE_PT_PSB_SPLITTER_H
#define DECODE_PT_PSB_SPLITTER_H

#include "decode/pt/trace.h"

struct pt_piece {
    byte_buffer
        bytes; /* from a PSB; past `size`, the start of the next piece, if that follows on */
    size_t size;
    uint64_t offset;  /* in the buffer */
    uint64_t skipped; /* bytes before it that no PSB led */
    bool follows_loss;
};

/* Start it all zero but for the first two. */
struct pt_splitter {
    const struct pt_trace *trace;
    const struct pt_buffer *buffer;

    size_t extent;
    uint64_t extent_taken;
    byte_buffer window;
    size_t window_taken;
    uint64_t offset; /* in the buffer, of what is not yet taken */
    bool is_at_loss; /* nothing more may be added to the window */
    bool has_loss;   /* that no piece has told of yet */
    struct raw_buffer chunk;
};

/* Reuses the piece's memory. At the end it returns false, with only `skipped` set. */
bool pt_splitter_next(struct pt_splitter *splitter, struct pt_piece *piece);

void pt_splitter_free(struct pt_splitter *splitter);

/* The payload of the TSC packet in the PSB that a piece starts with, or 0. */
uint64_t pt_piece_time(const struct pt_piece *piece);

#endif
