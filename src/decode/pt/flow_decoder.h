/*
 * Follows one piece of a trace through the code, and lists the moves that a stack would care about.
 * It knows nothing of other pieces, so any number can be walked at once.
 */
#ifndef DECODE_PT_FLOW_DECODER_H
#define DECODE_PT_FLOW_DECODER_H

#include "decode/pt/block_cache.h"
#include "decode/pt/psb_splitter.h"

enum flow_move_kind {
    FLOW_MOVE_CALL, /* `from` branched to `to`, in these four */
    FLOW_MOVE_RETURN,
    FLOW_MOVE_JUMP, /* to another function; with a `detail`, within one, after a FLOW_MOVE_STACK */
    FLOW_MOVE_FAR,
    FLOW_MOVE_INTERRUPT, /* to `to`, before the instruction at the address `value` */
    FLOW_MOVE_FOUND,     /* it is at `to`: at a PSB, after a gap, or after an aborted transaction */
    FLOW_MOVE_ENABLE,    /* tracing goes on at `to` */
    FLOW_MOVE_DISABLE,   /* by the branch that ends `from`; or by an interrupt, if that is null */
    FLOW_MOVE_STACK,     /* `from` loads the stack pointer */
    FLOW_MOVE_THREAD,    /* what follows is of the world's thread `value` */
    FLOW_MOVE_BLOCK,     /* the first `value` bytes of `to` ran */
    FLOW_MOVE_MARK,      /* a packet of type `detail`, with the payload `value` */
    FLOW_MOVE_GAP,       /* `detail` is an enum pt_gap; `to` is where the way was lost, or null */
};

enum pt_gap {
    PT_GAP_MISSING_CODE,
    PT_GAP_MISMATCH,
    PT_GAP_UNSEEN_CALL,
    PT_GAP_OVERFLOW,
    PT_GAP_BAD_PACKET,
    PT_GAP_LOSS,
    PT_GAPS,
};

struct flow_move {
    uint64_t time;         /* in ticks; 0 if the trace has none */
    uint32_t instructions; /* that ran since the move before */
    uint8_t kind;
    uint8_t detail;
    union {
        const struct flow_block *from;
        uint64_t value;
    };
    const struct flow_block *to;
};

/* Moves are written by one core and read by another, so both ask for them this far ahead. */
#define FLOW_MOVES_AHEAD 96

/* The first is always a FLOW_MOVE_THREAD. They point into the graph. */
struct pt_moves {
    VECTOR(struct flow_move) list;
    id_list run_ends;     /* in the list: after a change of thread, and before tracing goes on */
    bool has_fine_time;   /* an MTC or a CYC was of use */
    bool has_unused_time; /* one was not */
    bool ends_trace;      /* at a stop range */
};

/* `thread` is the world's, for when nothing says which one ran. */
void pt_flow_decode(struct pt_block_cache *cache, const struct pt_trace *trace,
                    const struct pt_queue *queue, uint32_t thread, const struct pt_piece *piece,
                    struct pt_moves *moves);

#endif
