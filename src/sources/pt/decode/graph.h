/*
 * The code that a trace went through, as blocks that each end in one branch. A block is decoded
 * when it is first reached, so following a branch is following a pointer. Each walker has a graph
 * of its own, and takes no lock.
 */
#ifndef SOURCES_PT_DECODE_GRAPH_H
#define SOURCES_PT_DECODE_GRAPH_H

#include "sources/pt/decode/world.h"

enum pt_ending {
    /* Where these lead is in the code. */
    PT_ENDS_ANYWHERE, /* at the end of its function, or of the longest block */
    PT_ENDS_IN_PTWRITE,
    PT_ENDS_IN_JUMP,
    PT_ENDS_IN_CALL,

    /* Where these lead is in the trace. */
    PT_ENDS_IN_CONDITION,
    PT_ENDS_IN_RETURN,
    PT_ENDS_IN_INDIRECT_JUMP,
    PT_ENDS_IN_INDIRECT_CALL,
    PT_ENDS_IN_FAR_CALL, /* a system call or a software interrupt, too */
    PT_ENDS_IN_FAR_RETURN,
    PT_ENDS_IN_FAR_JUMP,

    PT_IS_MISSING, /* there is no code to be had here, or it is no instruction */
};

enum pt_width {
    PT_64_BITS,
    PT_32_BITS,
    PT_16_BITS,
    PT_WIDTHS,
};

/* A function. Code with no symbol has one for each block, as any of them may be called. */
struct pt_routine {
    const struct mapped_file *file; /* or null */
    uint64_t linked;
    bool is_named;
    bool is_missing;
    bool switches_threads; /* the kernel's __switch_to */
    bool starts_program;   /* it is at its file's entry point */
    uint32_t function;     /* 1 + its id in the catalog, or 0; only the stacker touches this */
};

struct pt_block {
    /* After a conditional branch, by whether it was taken: if known, and nothing is to be told. */
    struct pt_block *quick[2];
    uint16_t instructions;
    uint16_t size;
    uint8_t last_size; /* of its last instruction */
    uint8_t ending;
    uint8_t width;
    bool is_entry; /* of its function */

    struct pt_routine *routine;
    uint64_t address;
    struct pt_block *next[2]; /* what follows it in memory, and its target; null until needed */

    uint64_t target;
    uint32_t offset; /* in the routine */
    uint32_t space;
};

/* Start it all zero but for the world. */
struct pt_graph {
    struct pt_world *world;
    VECTOR(struct map) blocks; /* by space and width, then by address */
    struct map routines;       /* by symbol, or by file where the code is missing */
    VECTOR(char *) slabs;
    size_t slab_left;
};

/* Fails, naming the package, if this build cannot decode instructions. */
bool pt_graph_is_available(struct error *error);

/* Blocks last as long as the graph. A kernel address is in the kernel's space, whatever is asked.
 */
struct pt_block *pt_graph_block(struct pt_graph *graph, uint32_t space, enum pt_width width,
                                uint64_t address);

/* How many of a block's instructions lie before an address within it; -1 if none starts there. */
int pt_graph_count_before(struct pt_graph *graph, const struct pt_block *block, uint64_t address);

void pt_graph_free(struct pt_graph *graph);

static inline uint64_t pt_block_end(const struct pt_block *block)
{
    return block->address + block->size;
}

static inline struct pt_block *pt_graph_next(struct pt_graph *graph, struct pt_block *block,
                                             bool is_taken)
{
    if (UNLIKELY(!block->next[is_taken]))
        block->next[is_taken] = pt_graph_block(graph, block->space, block->width,
                                               is_taken ? block->target : pt_block_end(block));
    return block->next[is_taken];
}

#endif
