/* What any instruction trace is decoded to: blocks of code, and the moves that a stack cares about.
 */
#ifndef DECODE_FLOW_MOVES_H
#define DECODE_FLOW_MOVES_H

#include "base/vector.h"

enum flow_ending {
    /* Where these lead is in the code. */
    FLOW_ENDS_ANYWHERE,        /* at the end of its function, or of the longest block */
    FLOW_ENDS_IN_MARK,         /* an instruction that writes to the trace */
    FLOW_ENDS_IN_SPACE_SWITCH, /* it loads other page tables */
    FLOW_ENDS_IN_STACK_LOAD, /* user code sets the stack pointer, other than from a frame pointer */
    FLOW_ENDS_IN_JUMP,
    FLOW_ENDS_IN_CALL,

    /* Where these lead is in the trace. */
    FLOW_ENDS_IN_CONDITION,
    FLOW_ENDS_IN_RETURN,
    FLOW_ENDS_IN_INDIRECT_JUMP,
    FLOW_ENDS_IN_INDIRECT_CALL,
    FLOW_ENDS_IN_FAR_CALL, /* a system call or a software interrupt, too */
    FLOW_ENDS_IN_FAR_RETURN,
    FLOW_ENDS_IN_FAR_JUMP,

    FLOW_IS_MISSING, /* there is no code to be had here, or it is no instruction */
};

/* A function. Code with no symbol has one for each block, as any of them may be called. */
struct flow_routine {
    const void *file; /* the decoder's own; or null */
    uint64_t linked;
    bool is_named;
    bool is_missing;
    bool is_cold;          /* a part of another, which the compiler moved out of the way */
    bool switches_threads; /* the kernel's __switch_to */
    bool starts_program;   /* it is at its file's entry point */
    uint32_t function;     /* 1 + its id in the catalog, or 0; the call stacks set it */
};

/* For sources that see every block, and are not told of exceptions. */
enum flow_block_trait {
    BLOCK_IS_CONDITIONAL = 1, /* its last instruction, a call or a return, may do nothing */
    BLOCK_IS_VECTOR = 2,      /* exceptions are known to start here */
    BLOCK_MAY_BE_VECTOR = 4,
    BLOCK_MAY_BE_ALIAS = 8,   /* it may be running at the same place in another page */
    BLOCK_FORGES_RETURN = 16, /* it stores the address that it returns to, as a retpoline does */
    BLOCK_LOADS_STACK = 32,
};

/* `quick`, `next`, `space` and `width` are for the decoder, which follows branches by them. */
struct flow_block {
    /*
     * Where the next conditional branch leads, by whether it is taken, if that is known and there
     * is nothing to tell on the way. The branch may be some direct jumps ahead.
     */
    struct flow_block *quick[2];
    uint32_t quick_instructions;

    uint16_t instructions;
    uint16_t size;
    uint8_t ending;
    uint8_t width;
    bool is_entry; /* of its function */
    bool is_kernel;
    uint32_t space;

    struct flow_routine *routine;
    uint64_t address;
    struct flow_block *next[2]; /* what follows it in memory, and its target; null until needed */

    uint64_t target;
    uint32_t offset;     /* in the routine */
    uint8_t last_size;   /* of its last instruction */
    bool restores_stack; /* from a frame pointer, as an epilogue does */
    bool saves_stack;    /* it stores the stack pointer, other than in its own frame */
    uint8_t traits;
};

static inline uint64_t flow_block_end(const struct flow_block *block)
{
    return block->address + block->size;
}

enum flow_move_kind {
    FLOW_MOVE_CALL, /* `from` branched to `to`, in these four */
    FLOW_MOVE_RETURN,
    FLOW_MOVE_JUMP, /* to another function; with a `detail`, within one, after a FLOW_MOVE_STACK */
    FLOW_MOVE_FAR,
    FLOW_MOVE_INTERRUPT, /* to `to`, before the instruction at the address `value` */
    FLOW_MOVE_FOUND, /* it is at `to`: at the start, after a gap, or after an aborted transaction */
    FLOW_MOVE_ENABLE,  /* tracing goes on at `to` */
    FLOW_MOVE_DISABLE, /* by the branch that ends `from`; or by an interrupt, if that is null */
    FLOW_MOVE_STACK,   /* `from` loads the stack pointer */
    FLOW_MOVE_THREAD,  /* what follows is of the thread `value` */
    FLOW_MOVE_BLOCK,   /* the first `value` bytes of `to` ran */
    FLOW_MOVE_MARK,    /* the decoder puts `detail` and `value` into words */
    FLOW_MOVE_GAP,     /* `to` is where the way was lost, or null; `detail` says why */
    FLOW_MOVE_LOSS,    /* a gap that began at no known time */

    /* See transitions.h. */
    FLOW_MOVE_LOCAL_CALL, /* to the middle of the same function */
    FLOW_MOVE_TRAP,       /* an exception came after `from`, whose branch has yet to take effect */
    FLOW_MOVE_RESUME,     /* `from` returns from an exception */
    FLOW_MOVE_NONE,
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

#endif
