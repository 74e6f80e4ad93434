#include "block.h"

#define SMALLEST_PAGE 4096

/* A first block this high is that of one thread among many, most of which do little. */
#define CROWDED_INDEX 128

void sonde_writer_reset(struct sonde_writer *writer, struct sonde_probe *probe)
{
    writer->cursor.limit = NULL;
    writer->cursor.next = NULL;
    writer->probe = probe;
    writer->block = NULL;
    writer->end = NULL;
    writer->key = 0;
    writer->sequence = 0;
    writer->delay = SONDE_DELAY_NONE;
}

/* The caller has made sure of the room. */
SONDE_LOCAL void put_record(struct sonde_writer *writer, enum sonde_record type, uint64_t time,
                            const uint64_t *fields, size_t count)
{
    size_t length = count + SONDE_RECORD_OVERHEAD;
    volatile uint64_t *slot = writer->cursor.next;
    writer->cursor.next = slot + length;

    shared_store(slot++, (uint64_t)length << SONDE_RECORD_LENGTH_SHIFT |
                             (uint64_t)type << SONDE_RECORD_TYPE_SHIFT);
    shared_store(slot++, time);
    for (size_t i = 0; i < count; i++)
        shared_store(slot++, fields[i]);
    shared_store(slot, SONDE_RECORD_TRAILER);
}

SONDE_LOCAL void put_base(struct sonde_writer *writer, uint64_t time)
{
    uint64_t stack_base = writer->cursor.stack_base;

    put_record(writer, SONDE_RECORD_BASE, time, &stack_base, 1);
    writer->cursor.time_base = time;
}

void sonde_writer_release(struct sonde_writer *writer)
{
    volatile struct sonde_block *block = writer->block;
    if (!block)
        return;

    block->used = (uint64_t)(writer->cursor.next - block->words);
    writer->end = NULL;
    writer->block = NULL;
    handler_fence();
    shared_store(&writer->probe->blocks.states[writer->index], SONDE_SLOT_FULL);
}

/* After one wait in vain, a thread does not wait again until there has been room. */
SONDE_LOCAL ptrdiff_t claim_block(struct sonde_writer *writer)
{
    struct sonde_probe *probe = writer->probe;
    struct sonde_wait wait;
    wait.goal = SONDE_GOAL_BLOCK;
    wait.is_hopeless = writer->delay == SONDE_DELAY_DROPPED;
    if (sonde_probe_try(probe, &wait))
        return wait.index;

    bool has_room = probe->port->wait(&wait);
    writer->delay = has_room && !wait.is_hopeless ? SONDE_DELAY_WAITED : SONDE_DELAY_DROPPED;
    return has_room ? wait.index : -1;
}

SONDE_LOCAL void open_block(struct sonde_writer *writer, size_t index)
{
    struct sonde_probe *probe = writer->probe;
    size_t size = (size_t)1 << probe->blocks.slot_shift;
    volatile struct sonde_block *block = sonde_probe_block(probe, index);
    volatile char *memory = (volatile char *)block;

    /* Take any page faults now, while time is charged to no function. */
    bool may_use_little = writer->is_brief || (!writer->sequence && index >= CROWDED_INDEX);
    for (size_t offset = 0; offset < size && !may_use_little; offset += SMALLEST_PAGE)
        shared_load((const volatile uint64_t *)(volatile void *)(memory + offset));

    if (!writer->key)
        writer->key = sonde_probe_new_key(probe);

    block->process = probe->key;
    block->thread = writer->key;
    block->sequence = writer->sequence;
    shared_store(&probe->blocks.states[index], SONDE_SLOT_OPEN);
    writer->sequence++;

    writer->index = index;
    writer->cursor.next = block->words;
    handler_fence();
    writer->block = block;
    writer->end = (volatile uint64_t *)(volatile void *)(memory + size);
}

/* Makes room for `length` words. If that takes a new block, `*time` moves on to when it came. */
SONDE_LOCAL bool make_room(struct sonde_writer *writer, size_t length, uint64_t *time)
{
    if (writer->end && writer->end - writer->cursor.next >= (ptrdiff_t)length)
        return true;

    sonde_writer_release(writer);
    if (writer->delay == SONDE_DELAY_NONE)
        writer->needed_since = *time;
    ptrdiff_t index = claim_block(writer);
    if (index < 0)
        return false;
    open_block(writer, (size_t)index);

    uint64_t now = sonde_probe_now(writer->probe);
    if (writer->sequence == 1)
        put_record(writer, SONDE_RECORD_START, writer->needed_since,
                   (const void *)&writer->identity, SONDE_WORDS(writer->identity));

    uint64_t fields[2];
    fields[0] = writer->needed_since;
    fields[1] = writer->delay;
    writer->delay = SONDE_DELAY_NONE;
    put_record(writer, SONDE_RECORD_SWITCHED, now, fields, SONDE_WORDS(fields));
    put_base(writer, now);
    *time = now;
    return true;
}

bool sonde_writer_record(struct sonde_writer *writer, enum sonde_record type, uint64_t time,
                         const uint64_t *fields, size_t count)
{
    if (!make_room(writer, count + SONDE_RECORD_OVERHEAD, &time))
        return false;

    put_record(writer, type, time, fields, count);
    return true;
}

bool sonde_writer_unusual_event(struct sonde_writer *writer, unsigned kind, uint64_t code,
                                uintptr_t position, uint64_t time)
{
    uint64_t fields[3];
    fields[0] = kind;
    fields[1] = code;
    fields[2] = position;
    if (!make_room(writer, SONDE_WORDS(fields) + SONDE_RECORD_OVERHEAD, &time))
        return false;

    if (code >> SONDE_CODE_BITS) {
        put_record(writer, SONDE_RECORD_WIDE, time, fields, SONDE_WORDS(fields));
        return true;
    }

    if (position - writer->cursor.stack_base >= SONDE_STACK_WINDOW) {
        uintptr_t base = position > SONDE_STACK_WINDOW / 2 ? position - SONDE_STACK_WINDOW / 2 : 0;
        writer->cursor.stack_base = base >> SONDE_STACK_ALIGN_BITS << SONDE_STACK_ALIGN_BITS;
    }
    put_base(writer, time);
    return sonde_writer_usual_event(writer, kind, code, position, time);
}
