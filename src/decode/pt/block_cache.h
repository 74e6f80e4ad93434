/*
 * The code that a trace went through, as blocks that each end in one branch. A block is decoded
 * when it is first reached, so following a branch is following a pointer. Each walker has a graph
 * of its own, and takes no lock.
 */
#ifndef DECODE_PT_BLOCK_CACHE_H
#define DECODE_PT_BLOCK_CACHE_H

#include "decode/pt/machine_state.h"

enum flow_ending {
    /* Where these lead is in the code. */
    FLOW_ENDS_ANYWHERE, /* at the end of its function, or of the longest block */
    FLOW_ENDS_IN_MARK,
    FLOW_ENDS_IN_SPACE_SWITCH,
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

enum pt_width {
    PT_64_BITS,
    PT_32_BITS,
    PT_16_BITS,
    PT_WIDTHS,
};

/* A function. Code with no symbol has one for each block, as any of them may be called. */
struct flow_routine {
    const struct mapped_file *file; /* or null */
    uint64_t linked;
    bool is_named;
    bool is_missing;
    bool is_cold;          /* a part of another, which the compiler moved out of the way */
    bool switches_threads; /* the kernel's __switch_to */
    bool starts_program;   /* it is at its file's entry point */
    uint32_t function;     /* 1 + its id in the catalog, or 0; only the stacker touches this */
};

struct flow_block {
    /*
     * Where the next conditional branch leads, by whether it is taken, if that is known and there
     * is nothing to tell on the way. The branch may be some direct jumps ahead.
     */
    struct flow_block *quick[2];
    uint32_t quick_instructions;

    uint16_t instructions;
    uint16_t size;
    uint8_t last_size; /* of its last instruction */
    uint8_t ending;
    uint8_t width;
    bool is_entry; /* of its function */
    uint32_t space;

    struct flow_routine *routine;
    uint64_t address;
    struct flow_block *next[2]; /* what follows it in memory, and its target; null until needed */

    uint64_t target;
    uint32_t offset;     /* in the routine */
    bool restores_stack; /* from a frame pointer, as an epilogue does */
    bool saves_stack;    /* it stores the stack pointer, other than in its own frame */
};

#define PT_RECENT_BLOCKS 4096

/* Start it all zero but for the world. */
struct pt_block_cache {
    struct pt_machine *machine;
    VECTOR(struct map) blocks; /* by space and width, then by address */
    struct map routines;       /* by symbol, or by file where the code is missing */
    VECTOR(char *) slabs;
    size_t slab_left;
    struct flow_block *recent[PT_RECENT_BLOCKS]; /* by a hash of the address; each may be null */
};

/* Fails, naming the package, if this build cannot decode instructions. */
bool pt_block_cache_is_available(struct error *error);

/* pt_block_cache_block(), when the block is not a recent one. */
struct flow_block *pt_block_cache_find(struct pt_block_cache *cache, uint32_t space,
                                       enum pt_width width, uint64_t address);

/* How many of a block's instructions lie before an address within it; -1 if none starts there. */
int pt_block_cache_count_before(struct pt_block_cache *cache, const struct flow_block *block,
                                uint64_t address);

void pt_block_cache_free(struct pt_block_cache *cache);

static inline uint64_t flow_block_end(const struct flow_block *block)
{
    return block->address + block->size;
}

/* Blocks last as long as the graph. A kernel address is in the kernel's space, come what may. */
static inline struct flow_block *pt_block_cache_block(struct pt_block_cache *cache, uint32_t space,
                                                      enum pt_width width, uint64_t address)
{
    struct flow_block **slot = &cache->recent[(address ^ address >> 12) % PT_RECENT_BLOCKS];
    const struct flow_block *block = *slot;

    space = pt_is_kernel_address(address) ? PT_KERNEL_SPACE : space;
    if (UNLIKELY(!block || block->address != address || block->space != space ||
                 block->width != width))
        *slot = pt_block_cache_find(cache, space, width, address);
    return *slot;
}

static inline struct flow_block *pt_block_cache_next(struct pt_block_cache *cache,
                                                     struct flow_block *block, bool is_taken)
{
    if (UNLIKELY(!block->next[is_taken]))
        block->next[is_taken] = pt_block_cache_find(
            cache, block->space, block->width, is_taken ? block->target : flow_block_end(block));
    return block->next[is_taken];
}

#endif
