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

void thread_queue_enqueue(struct thread_queue *queue, size_t index, uint64_t sequence)
{
    size_t place = queue->blocks.count;

    if (sequence == SONDE_SEQUENCE_OF_COUNTERS && queue->unpacker.context->counted &&
        !queue->counters) {
        queue->counters = index;
        return;
    }

    while (place && queue->blocks.items[place - 1].sequence > sequence)
        place--;
    vector_insert(&queue->blocks, place,
                  (struct queued_block){.index = index, .sequence = sequence});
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

bool thread_queue_measure(struct thread_queue *queue, const struct region *region, bool everything)
{
    size_t capacity = block_capacity(region);
    bool has_readings = queue->unpacker.counts.readings.count;
    bool has_work = queue->is_dead || has_readings;

    vector_each(queued, &queue->blocks) {
        const struct sonde_block *block = block_at(region, queued->index);
        const uint64_t *state = region_state(region, &region->geometry.blocks, queued->index);

        /* Look at the state after the successor: a block is FULL before the next one opens. */
        bool is_abandoned = queue->is_dead || queued != vector_last(&queue->blocks);
        if (region_load(state) == SONDE_SLOT_FULL) {
            uint64_t used = region_load(&block->used);
            queued->extent = MIN(used, capacity);
            queued->is_finished = true;
        } else if (everything || has_readings || is_abandoned) {
            queued->extent = find_last_word(block, queued->extent, capacity);
            queued->is_finished = is_abandoned;
        }
        has_work = has_work || queued->is_finished || queued->extent > queue->words_read;
    }
    return has_work;
}

uint64_t thread_queue_fork_token(const struct thread_queue *queue, const struct region *region)
{
    const struct queued_block *first = queue->blocks.items;

    return !queue->unpacker.has_started && queue->blocks.count
               ? unpack_fork_token(block_at(region, first->index)->words, first->extent)
               : 0;
}

/* A scan can see a block and miss the one before it, but never twice running. */
static bool is_next(struct thread_queue *queue, const struct queued_block *block)
{
    if (block->sequence > queue->next_sequence) {
        if (!queue->has_stalled && !queue->is_dead) {
            queue->has_stalled = true;
            return false;
        }
        unpack_note_damage(queue->unpacker.context);
    }

    queue->has_stalled = false;
    queue->next_sequence = block->sequence;
    return true;
}

void thread_queue_unpack(struct thread_queue *queue, struct region *region, uint8_t *is_queued,
                         struct batcher *output)
{
    while (queue->blocks.count && is_next(queue, queue->blocks.items)) {
        struct queued_block queued = queue->blocks.items[0];
        struct sonde_block *block = block_at(region, queued.index);

        if (queued.extent > queue->words_read && queue->unpacker.process)
            queue->words_read += unpack_words(&queue->unpacker, block->words + queue->words_read,
                                              queued.extent - queue->words_read, output);
        if (!queued.is_finished)
            return;

        /* The high half of a word may be all that a dying 32-bit thread wrote. */
        size_t used = MIN(queued.extent + 1, block_capacity(region));
        is_queued[queued.index] = false;
        region_free_slot(region, &region->geometry.blocks, queued.index,
                         sizeof(*block) + used * sizeof(uint64_t));
        vector_remove(&queue->blocks, 0);
        queue->words_read = 0;
        queue->next_sequence++;
    }
}

bool thread_queue_has_final_counters(const struct thread_queue *queue, const struct region *region)
{
    const uint64_t *state = region_state(region, &region->geometry.blocks, queue->counters);
    return queue->counters && (queue->is_dead || region_load(state) == SONDE_SLOT_FULL);
}

void thread_queue_read_counters(struct thread_queue *queue, const struct region *region,
                                const struct host_clock *clock, enum reading_cause cause)
{
    struct unpacker *unpacker = &queue->unpacker;
    struct counts_reading reading = {.cause = cause};
    if (!queue->counters)
        return;

    const uint64_t *totals = block_at(region, queue->counters)->words;
    queue->are_counters_final = thread_queue_has_final_counters(queue, region);
    for (size_t counter = 0; counter < unpacker->context->counted->functions.count; counter++)
        vector_push(&reading.totals, region_load(&totals[counter]));

    /*
     * Dated afterwards, so that it follows the start of every stretch that it has calls of. Where
     * the probe has a clock of its own, there is only its last event to go by.
     */
    bool shares_clock = !unpacker->process || unpacker->process->shares_clock;
    reading.time = shares_clock ? host_clock_now(clock) : unpacker->time;
    counts_add_reading(&unpacker->counts, reading);
}

/* Most of the block was never touched, and need not be now. */
static void free_counters(struct thread_queue *queue, struct region *region, uint8_t *is_queued)
{
    const struct counted_sites *counted = queue->unpacker.context->counted;
    struct sonde_block *block = block_at(region, queue->counters);
    size_t size = counted->functions.count * sizeof(uint64_t);

    memset(block->words + counted->most_counters, 0, size);
    region_free_slot(region, &region->geometry.blocks, queue->counters, sizeof(*block) + size);
    is_queued[queue->counters] = false;
    queue->counters = 0;
    queue->are_counters_final = false;
}

bool thread_queue_deliver_counts(struct thread_queue *queue, struct region *region,
                                 uint8_t *is_queued, struct batcher *output, struct error *error)
{
    struct unpacker *unpacker = &queue->unpacker;
    const struct counted_sites *counted = unpacker->context->counted;
    if (!counted || queue->has_stalled)
        return true;

    counts_settle(&unpacker->counts, counted, UINT64_MAX);
    if (queue->are_counters_final)
        free_counters(queue, region, is_queued);
    return !unpacker->has_started ||
           counts_deliver(&unpacker->counts, counted, unpacker->id,
                          unpacker->has_ended && !queue->counters, output, error);
}

void thread_queue_free(struct thread_queue *queue)
{
    if (queue->unpacker.process)
        queue->unpacker.process->thread_count--;
    unpacker_free(&queue->unpacker);
    vector_free(&queue->blocks);
    free(queue);
}
