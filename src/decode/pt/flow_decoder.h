/*
 * Follows one piece of a trace through the code, and lists the moves that a stack would care about.
 * It knows nothing of other pieces, so any number can be walked at once.
 */
#ifndef DECODE_PT_FLOW_DECODER_H
#define DECODE_PT_FLOW_DECODER_H

#include "decode/pt/block_cache.h"
#include "decode/pt/psb_splitter.h"

enum pt_move_kind {
    PT_MOVE_CALL, /* `from` branched to `to`, in these four */
    PT_MOVE_RETURN,
    PT_MOVE_JUMP, /* to another function; with a `detail`, within one, after a PT_MOVE_STACK */
    PT_MOVE_FAR,
    PT_MOVE_INTERRUPT, /* to `to`, before the instruction at the address `value` */
    PT_MOVE_FOUND,     /* it is at `to`: at a PSB, after a gap, or after an aborted transaction */
    PT_MOVE_ENABLE,    /* tracing goes on at `to` */
    PT_MOVE_DISABLE,   /* by the branch that ends `from`; or by an interrupt, if that is null */
    PT_MOVE_STACK,     /* `from` loads the stack pointer */
    PT_MOVE_THREAD,    /* what follows is of the world's thread `value` */
    PT_MOVE_BLOCK,     /* the first `value` bytes of `to` ran */
    PT_MOVE_MARK,      /* a packet of type `detail`, with the payload `value` */
    PT_MOVE_GAP,       /* `detail` is an enum pt_gap; `to` is where the way was lost, or null */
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

struct pt_move {
    uint64_t time;         /* in ticks; 0 if the trace has none */
    uint32_t instructions; /* that ran since the move before */
    uint8_t kind;
    uint8_t detail;
    union {
        const struct pt_block *from;
        uint64_t value;
    };
    const struct pt_block *to;
};

/* Moves are written by one core and read by another, so both ask for them this far ahead. */
#define PT_MOVES_AHEAD 96

/* The first is always a PT_MOVE_THREAD. They point into the graph. */
struct pt_moves {
    VECTOR(struct pt_move) list;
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
