/*
 * The code that a trace went through, as blocks that each end in one branch. A block is decoded
 * when it is first reached, so following a branch is following a pointer. Each worker has a cache
 * of its own, and takes no lock.
 */
#ifndef DECODE_PT_BLOCK_CACHE_H
#define DECODE_PT_BLOCK_CACHE_H

#include "decode/flow/moves.h"
#include "decode/pt/machine_state.h"

enum pt_width {
    PT_64_BITS,
    PT_32_BITS,
    PT_16_BITS,
    PT_WIDTHS,
};

#define PT_RECENT_BLOCKS 4096

/* Start it all zero but for the machine. */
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

/* Blocks last as long as the cache. A kernel address is in the kernel's space, come what may. */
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
