#include "capture/calls/thread_queue.h"

#define LONGEST_HOLE 64

static struct sonde_block *block_at(const struct region *region, size_t index)
{
    return region_slot(region, &region->geometry.blocks, index);
}

static size_t block_capacity(const struct region *region)
{
    return (((size_t)1 << region->geometry.blocks.slot_shift) - sizeof(struct sonde_block)) /
           sizeof(uint64_t);
}

void lane_enqueue(struct lane *lane, size_t index, uint64_t sequence)
{
    size_t place = lane->queue.count;

    while (place && lane->queue.items[place - 1].sequence > sequence)
        place--;
    vector_insert(&lane->queue, place, (struct queued_block){.index = index, .sequence = sequence});
}

/*
 * The probe writes in order, and the low half of a word last; so all before this one is final.
 * It leaves a zero for each restart of a store, and a record's worth if a handler left by longjmp.
 */
static size_t find_last_word(const struct sonde_block *block, size_t known, size_t capacity)
{
    for (size_t next = known; next < MIN(capacity, known + LONGEST_HOLE); next++) {
        if ((uint32_t)region_load(&block->words[next]))
            known = next + 1;
    }
    return known;
}

bool lane_measure(struct lane *lane, const struct region *region, bool everything)
{
    size_t capacity = block_capacity(region);
    bool has_work = lane->is_dead;

    vector_each(queued, &lane->queue) {
        const struct sonde_block *block = block_at(region, queued->index);
        const uint64_t *state = region_state(region, &region->geometry.blocks, queued->index);

        /* Look at the state after the successor: a block is FULL before the next one opens. */
        bool is_abandoned = lane->is_dead || queued != vector_last(&lane->queue);
        if (region_load(state) == SONDE_SLOT_FULL) {
            uint64_t used = region_load(&block->used);
            queued->extent = MIN(used, capacity);
            queued->is_finished = true;
        } else if (everything || is_abandoned) {
            queued->extent = find_last_word(block, queued->extent, capacity);
            queued->is_finished = is_abandoned;
        }
        has_work = has_work || queued->is_finished || queued->extent > lane->words_read;
    }
    return has_work;
}

uint64_t lane_fork_token(const struct lane *lane, const struct region *region)
{
    const struct queued_block *first = lane->queue.items;

    return !lane->unpacker.has_started && lane->queue.count
               ? unpack_fork_token(block_at(region, first->index)->words, first->extent)
               : 0;
}

/* A scan can see a block and miss the one before it, but never twice running. */
static bool is_next(struct lane *lane, const struct queued_block *block)
{
    if (block->sequence > lane->next_sequence) {
        if (!lane->has_stalled && !lane->is_dead) {
            lane->has_stalled = true;
            return false;
        }
        unpack_note_damage(lane->unpacker.context);
    }

    lane->has_stalled = false;
    lane->next_sequence = block->sequence;
    return true;
}

void lane_unpack(struct lane *lane, struct region *region, uint8_t *is_queued,
                 struct batcher *output)
{
    while (lane->queue.count && is_next(lane, lane->queue.items)) {
        struct queued_block queued = lane->queue.items[0];
        struct sonde_block *block = block_at(region, queued.index);

        if (queued.extent > lane->words_read && lane->unpacker.process)
            lane->words_read += unpack_words(&lane->unpacker, block->words + lane->words_read,
                                             queued.extent - lane->words_read, output);
        if (!queued.is_finished)
            return;

        /* The high half of a word may be all that a dying 32-bit thread wrote. */
        size_t used = MIN(queued.extent + 1, block_capacity(region));
        is_queued[queued.index] = false;
        region_free_slot(region, &region->geometry.blocks, queued.index,
                         sizeof(*block) + used * sizeof(uint64_t));
        vector_remove(&lane->queue, 0);
        lane->words_read = 0;
        lane->next_sequence++;
    }
}

void lane_free(struct lane *lane)
{
    if (lane->unpacker.process)
        lane->unpacker.process->thread_count--;
    unpacker_free(&lane->unpacker);
    vector_free(&lane->queue);
    free(lane);
}
