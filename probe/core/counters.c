#include "counters.h"

void sonde_counters_reset(struct sonde_counters *counters)
{
    counters->mark = 0;
    counters->has_block = false;
    counters->refusals = 0;
    counters->unseen = 0;
}

/* It never waits, since events count a call just as well. After a refusal it seldom looks. */
SONDE_LOCAL bool take_counters(struct sonde_counters *counters, const struct sonde_writer *writer)
{
    struct sonde_wait wait;
    wait.goal = SONDE_GOAL_BLOCK;

    /* A block bears the thread's key, which it has once its first event is written. */
    if (!writer->sequence || counters->is_retired || counters->refusals++ ||
        !sonde_probe_try(writer->probe, &wait))
        return false;

    volatile struct sonde_block *block = sonde_probe_block(writer->probe, (size_t)wait.index);
    block->process = writer->probe->key;
    block->thread = writer->key;
    block->sequence = SONDE_SEQUENCE_OF_COUNTERS;
    shared_store(&writer->probe->blocks.states[wait.index], SONDE_SLOT_OPEN);

    counters->index = (size_t)wait.index;
    counters->totals = block->words;
    return true;
}

/* Only those that have changed. The block's second half has them as they were last written. */
SONDE_LOCAL bool write_totals(struct sonde_counters *counters, struct sonde_writer *writer,
                              uint64_t time)
{
    const struct sonde_counting *counting = &writer->probe->counting;
    volatile uint64_t *written = counters->totals + counting->capacity;
    uint64_t fields[SONDE_TEXT_WORDS];
    size_t used = counting->used;

    for (size_t counter = 0; counter < used;) {
        size_t count = 0;
        for (; counter < used && count < SONDE_TEXT_WORDS; counter++) {
            uint64_t total = counters->totals[counter];
            if (total != written[counter]) {
                written[counter] = total;
                fields[count++] = total << SONDE_COUNTER_BITS | counter;
            }
        }
        if (count && !sonde_writer_record(writer, SONDE_RECORD_TOTALS, time, fields, count))
            return false;
    }
    return true;
}

SONDE_LOCAL bool write_stretch(struct sonde_writer *writer, uint64_t time)
{
    uint64_t fields[2];
    fields[0] = !sonde_probe_is_recording(writer->probe);
    fields[1] = sizeof(uintptr_t);
    return sonde_writer_record(writer, SONDE_RECORD_STRETCH, time, fields, SONDE_WORDS(fields));
}

bool sonde_counters_renew(struct sonde_counters *counters, struct sonde_writer *writer,
                          uint64_t time)
{
    uintptr_t epoch = *writer->probe->counting.epoch;
    if (!counters->has_block && !take_counters(counters, writer))
        return true;

    bool has_room = (!counters->has_block || write_totals(counters, writer, time)) &&
                    write_stretch(writer, time);
    handler_fence();
    counters->has_block = true;
    counters->mark = 0 - epoch;
    return has_room;
}

void sonde_counters_retire(struct sonde_counters *counters, const struct sonde_probe *probe)
{
    bool had_block = counters->has_block;

    counters->is_retired = true;
    counters->has_block = false;
    handler_fence();
    counters->mark = 0;
    if (had_block)
        shared_store(&probe->blocks.states[counters->index], SONDE_SLOT_FULL);
}
