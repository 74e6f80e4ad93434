/* Writes one thread's events and records into blocks of the region. */
#ifndef SONDE_CORE_BLOCK_H
#define SONDE_CORE_BLOCK_H

#include "probe.h"

/* What a hook's fast path reads and writes. It may store an event wherever next < limit. */
struct sonde_cursor {
    volatile uint64_t *volatile next;
    volatile uint64_t *volatile limit;
    uint64_t time_base;
    uintptr_t stack_base;
};

/* How the thread is introduced in its first block: the fields of SONDE_RECORD_START. */
struct sonde_identity {
    uint64_t id;
    uint64_t stack_top;
    uint64_t fork_token;
    uint64_t name[SONDE_NAME_WORDS];
};

struct sonde_writer {
    struct sonde_cursor cursor;
    struct sonde_probe *probe;

    volatile struct sonde_block *block; /* null between blocks */
    volatile uint64_t *end;
    size_t index;

    uintptr_t key;
    uintptr_t sequence;
    enum sonde_delay delay; /* of the block that is needed next, which has been so since... */
    uint64_t needed_since;
    bool is_brief; /* it will use little of its next block */
    struct sonde_identity identity;
};

/* Leaves the identity as it is, and forgets any block without giving it back. */
SONDE_INTERNAL void sonde_writer_reset(struct sonde_writer *writer, struct sonde_probe *probe);

/* Both return false if there is no room. A record has at most SONDE_TEXT_WORDS fields. */
SONDE_INTERNAL bool sonde_writer_record(struct sonde_writer *writer, enum sonde_record type,
                                        uint64_t time, const uint64_t *fields, size_t count);
SONDE_INTERNAL bool sonde_writer_unusual_event(struct sonde_writer *writer, unsigned kind,
                                               uint64_t code, uintptr_t position, uint64_t time);

/* Hands the current block, if any, to the recorder. */
SONDE_INTERNAL void sonde_writer_release(struct sonde_writer *writer);

/* Stores the event as one word, if it fits the windows and the block. */
SONDE_INLINE bool sonde_writer_usual_event(struct sonde_writer *writer, unsigned kind,
                                           uint64_t code, uintptr_t position, uint64_t time)
{
    struct sonde_cursor *cursor = &writer->cursor;
    volatile uint64_t *slot = cursor->next;
    uint64_t ticks = time - cursor->time_base;
    uintptr_t offset = position - cursor->stack_base;

    if (slot >= writer->end || code >> SONDE_CODE_BITS || ticks >= SONDE_TICKS_WINDOW ||
        offset >= SONDE_STACK_WINDOW)
        return false;

    cursor->next = slot + 1;
    shared_store(slot, ticks << SONDE_TICKS_SHIFT |
                           (uint64_t)(offset >> SONDE_STACK_ALIGN_BITS) << SONDE_STACK_SHIFT |
                           (uint64_t)kind << SONDE_KIND_SHIFT | code);
    return true;
}

#endif
