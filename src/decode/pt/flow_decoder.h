/*
 * Follows one piece of a trace through the code, and lists the moves that a stack would care about.
 * It knows nothing of other pieces, so any number can be decoded at once.
 */
#ifndef DECODE_PT_FLOW_DECODER_H
#define DECODE_PT_FLOW_DECODER_H

#include "decode/pt/block_cache.h"
#include "decode/pt/psb_splitter.h"

/* The `detail` of a gap. */
enum pt_gap {
    PT_GAP_MISSING_CODE,
    PT_GAP_MISMATCH,
    PT_GAP_UNSEEN_CALL,
    PT_GAP_OVERFLOW,
    PT_GAP_BAD_PACKET,
    PT_GAP_LOSS,
    PT_GAPS,
};

/* The first is always a FLOW_MOVE_THREAD. They point into the block cache. */
struct pt_moves {
    VECTOR(struct flow_move) list;
    id_list run_ends;     /* in the list: after a change of thread, and before tracing goes on */
    bool has_fine_time;   /* an MTC or a CYC was of use */
    bool has_unused_time; /* one was not */
    bool ends_trace;      /* at a stop range */
};

/* `thread` is the machine's, for when nothing says which one ran. */
void pt_flow_decode(struct pt_block_cache *cache, const struct pt_trace *trace,
                    const struct pt_buffer *buffer, uint32_t thread, const struct pt_piece *piece,
                    struct pt_moves *moves);

#endif
