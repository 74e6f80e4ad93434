#include "table.h"

#include <sonde/enclave.h>

#define ENTRY_SHADOW_FRAMES 144
#define ENTRY_BACKLOG_EVENTS 24

struct sonde_entry {
    struct sonde_thread thread;
    struct sonde_frame shadow[ENTRY_SHADOW_FRAMES];
    struct sonde_deferred backlog[ENTRY_BACKLOG_EVENTS];
};

_Static_assert(sizeof(struct sonde_entry) + sizeof(uintptr_t) <= SONDE_ENCLAVE_MEMORY(1),
               "SONDE_ENCLAVE_MEMORY is a promise");

/* All are set up in advance, so that taking one is a single step that nothing can interrupt. */
SONDE_LOCAL void prepare_entry(struct sonde_entry *entry, size_t index, struct sonde_probe *probe)
{
    struct sonde_thread *thread = &entry->thread;

    for (size_t i = 0; i < SONDE_WORDS(*thread); i++)
        shared_store((uint64_t *)thread + i, 0);
    handler_fence();

    thread->shadow.frames = entry->shadow;
    thread->shadow.capacity = ENTRY_SHADOW_FRAMES;
    thread->backlog.events = entry->backlog;
    thread->backlog.capacity = ENTRY_BACKLOG_EVENTS;
    thread->writer.identity.id = index + 1;
    thread->writer.identity.stack_top = UINTPTR_MAX;
    sonde_thread_start(thread, probe);
}

bool sonde_table_start(struct sonde_table *table, void *memory, size_t size,
                       struct sonde_probe *probe)
{
    if (!memory || (uintptr_t)memory % sizeof(uint64_t) || size < SONDE_ENCLAVE_MEMORY(1))
        return false;

    /* Counted, in a way that no compiler turns into a call to its library's division. */
    volatile size_t left = size;
    for (table->capacity = 0; left >= SONDE_ENCLAVE_MEMORY(1); left -= SONDE_ENCLAVE_MEMORY(1))
        table->capacity++;

    table->probe = probe;
    table->entries = memory;
    table->owners = (sonde_flag *)(table->entries + table->capacity);
    for (size_t index = 0; index < table->capacity; index++) {
        table->owners[index] = 0;
        prepare_entry(&table->entries[index], index, probe);
    }
    return true;
}

struct sonde_thread *sonde_table_find(struct sonde_table *table, uintptr_t identity)
{
    for (size_t index = 0; index < table->capacity; index++) {
        sonde_flag *owner = &table->owners[index];
        if (!*owner)
            flag_swap(owner, 0, identity + 1);
        if (*owner == identity + 1)
            return &table->entries[index].thread;
    }
    return NULL;
}

void sonde_table_finish(struct sonde_table *table)
{
    for (size_t index = 0; index < table->capacity && table->owners[index]; index++)
        sonde_thread_finish(&table->entries[index].thread);
}
