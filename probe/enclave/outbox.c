#include "outbox.h"

struct parcel {
    struct sonde_outbox *outbox;
    volatile unsigned char *next;
    size_t room; /* in words */
};

SONDE_LOCAL void free_slot(const struct sonde_pool *pool, size_t index)
{
    volatile uint64_t *words = sonde_pool_slot(pool, index);

    for (size_t i = 0; i < ((size_t)1 << pool->slot_shift) / sizeof(uint64_t); i++)
        words[i] = 0;
    shared_store(&pool->states[index], SONDE_SLOT_FREE);
}

SONDE_LOCAL void mark_free(volatile uint64_t *region, const struct sonde_pool_geometry *pool)
{
    for (size_t index = 0; index < pool->count; index++)
        region[pool->states / sizeof(uint64_t) + index] = SONDE_SLOT_FREE;
}

void sonde_outbox_start(struct sonde_outbox *outbox, struct sonde_probe *probe, void *buffer,
                        size_t size)
{
    volatile struct sonde_region *header = buffer;
    volatile uint64_t *words = buffer;
    struct sonde_geometry geometry;

    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        words[i] = 0;
    sonde_geometry_of(size, &geometry);
    mark_free(words, &geometry.notices);
    mark_free(words, &geometry.blocks);

    header->magic = SONDE_REGION_MAGIC;
    header->version = SONDE_REGION_VERSION;
    header->size = size;
    header->when_full = SONDE_WHEN_FULL_DROP;

    outbox->probe = probe;
    outbox->pieces = 0;
    outbox->is_level = false;
}

/* The destination may be the host's memory, which SGX may touch only in whole, aligned words. */
SONDE_LOCAL void put_word(struct parcel *parcel, uint64_t word)
{
    if ((uintptr_t)parcel->next % sizeof(word) == 0) {
        *(volatile uint64_t *)(volatile void *)parcel->next = word;
    } else {
        for (size_t byte = 0; byte < sizeof(word); byte++, word >>= 8)
            parcel->next[byte] = (unsigned char)word;
    }
    parcel->next += sizeof(word);
    parcel->room--;
}

/* Returns false if a piece of this many words does not fit. */
SONDE_LOCAL bool begin_piece(struct parcel *parcel, enum sonde_piece_type type, size_t count)
{
    if (parcel->room < SONDE_PIECE_OVERHEAD + count)
        return false;

    put_word(parcel, SONDE_PIECE_MAGIC);
    put_word(parcel, (uint64_t)parcel->outbox->pieces++ << SONDE_PIECE_NUMBER_SHIFT |
                         count << SONDE_PIECE_LENGTH_SHIFT | type);
    parcel->outbox->is_level = type == SONDE_PIECE_LEVEL;
    return true;
}

/* Returns the index of the earliest notice that is waiting, or -1. */
SONDE_LOCAL ptrdiff_t next_notice(const struct sonde_pool *pool)
{
    ptrdiff_t earliest = -1;
    uint64_t order = UINT64_MAX;

    for (size_t index = 0; index < pool->count; index++) {
        const struct sonde_notice *notice = sonde_pool_slot(pool, index);
        if (shared_load(&pool->states[index]) == SONDE_SLOT_FULL && notice->order < order) {
            earliest = (ptrdiff_t)index;
            order = notice->order;
        }
    }
    return earliest;
}

/* This and copy_blocks() return false if they ran out of room. */
SONDE_LOCAL bool copy_notices(struct parcel *parcel)
{
    const struct sonde_pool *pool = &parcel->outbox->probe->notices;

    for (ptrdiff_t index; (index = next_notice(pool)) >= 0;) {
        const uint64_t *words = sonde_pool_slot(pool, (size_t)index);
        size_t count = ((size_t)1 << pool->slot_shift) / sizeof(uint64_t);
        while (!words[count - 1])
            count--;
        if (!begin_piece(parcel, SONDE_PIECE_NOTICE, count))
            return false;

        for (size_t i = 0; i < count; i++)
            put_word(parcel, words[i]);
        free_slot(pool, (size_t)index);
    }
    return true;
}

/* A thread's blocks go in order. Returns the first of its that has not been freed. */
SONDE_LOCAL size_t first_of_thread(const struct sonde_pool *pool, size_t first)
{
    for (size_t index = 0; index < pool->count; index++) {
        const struct sonde_block *block = sonde_pool_slot(pool, index);
        const struct sonde_block *known = sonde_pool_slot(pool, first);
        if (shared_load(&pool->states[index]) == SONDE_SLOT_FULL &&
            block->thread == known->thread && block->sequence < known->sequence)
            first = index;
    }
    return first;
}

/* The length of the event or record here, or 0 if its writer has not finished it. */
SONDE_LOCAL size_t item_length(const volatile uint64_t *word)
{
    uintptr_t low_half = shared_load(word);
    if (!low_half || (low_half & ((1U << SONDE_CODE_BITS) - 1)))
        return low_half != 0;

    size_t length = (size_t)(*word >> SONDE_RECORD_LENGTH_SHIFT);
    return shared_load(word + length - 1) == SONDE_RECORD_TRAILER ? length : 0;
}

SONDE_LOCAL bool copy_block(struct parcel *parcel, size_t index)
{
    const struct sonde_pool *pool = &parcel->outbox->probe->blocks;
    volatile struct sonde_block *block = sonde_pool_slot(pool, index);
    size_t capacity = (((size_t)1 << pool->slot_shift) - sizeof(*block)) / sizeof(uint64_t);
    bool is_full = shared_load(&pool->states[index]) == SONDE_SLOT_FULL;
    size_t start = (size_t)block->copied;
    size_t end = start;
    size_t length = 0;

    while (end < capacity && (length = item_length(&block->words[end])) &&
           SONDE_PIECE_OVERHEAD + SONDE_PIECE_KEYS + end + length - start <= parcel->room) {
        end += length;
        length = 0;
    }

    if (end > start && begin_piece(parcel, SONDE_PIECE_WORDS, SONDE_PIECE_KEYS + end - start)) {
        put_word(parcel, block->process);
        put_word(parcel, block->thread);
        for (size_t i = start; i < end; i++)
            put_word(parcel, block->words[i]);
        block->copied = end;
    }
    if (is_full && !length)
        free_slot(pool, index);
    return !length;
}

SONDE_LOCAL bool copy_blocks(struct parcel *parcel)
{
    const struct sonde_pool *pool = &parcel->outbox->probe->blocks;

    for (size_t index = 0; index < pool->count;) {
        uintptr_t state = shared_load(&pool->states[index]);
        const struct sonde_block *block = sonde_pool_slot(pool, index);
        bool is_in_use = (state == SONDE_SLOT_OPEN || state == SONDE_SLOT_FULL) &&
                         block->sequence != SONDE_SEQUENCE_OF_COUNTERS;
        size_t first = is_in_use ? first_of_thread(pool, index) : index;

        if (is_in_use && !copy_block(parcel, first))
            return false;
        index += first == index;
    }
    return true;
}

SONDE_LOCAL void declare_level(struct parcel *parcel)
{
    struct sonde_outbox *outbox = parcel->outbox;
    uintptr_t unreported = shared_load(&outbox->probe->region->unreported);

    if ((!outbox->is_level || unreported != outbox->unreported) &&
        begin_piece(parcel, SONDE_PIECE_LEVEL, 1)) {
        put_word(parcel, unreported);
        outbox->unreported = unreported;
    }
}

size_t sonde_outbox_copy(struct sonde_outbox *outbox, void *destination, size_t room)
{
    struct parcel parcel;
    if (!outbox->probe || !flag_swap(&outbox->lock, 0, 1))
        return 0;

    parcel.outbox = outbox;
    parcel.next = destination;
    parcel.room = room / sizeof(uint64_t);
    if (copy_notices(&parcel) && copy_blocks(&parcel))
        declare_level(&parcel);

    flag_swap(&outbox->lock, 1, 0);
    return (size_t)(parcel.next - (unsigned char *)destination);
}
