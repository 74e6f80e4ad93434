/* Each thread's state, found by its identity: an enclave's thread-local storage does not last. */
#ifndef SONDE_ENCLAVE_TABLE_H
#define SONDE_ENCLAVE_TABLE_H

#include "../core/thread.h"

struct sonde_table {
    sonde_flag *owners; /* by entry: 1 + an identity, or 0 */
    struct sonde_entry *entries;
    size_t capacity;
    struct sonde_probe *probe;
};

/* Returns false if the memory will not do. */
SONDE_INTERNAL bool sonde_table_start(struct sonde_table *table, void *memory, size_t size,
                                      struct sonde_probe *probe);

/* Returns null if the thread is new and there is no room for it. */
SONDE_INTERNAL struct sonde_thread *sonde_table_find(struct sonde_table *table, uintptr_t identity);

/* Ends every thread's stream. */
SONDE_INTERNAL void sonde_table_finish(struct sonde_table *table);

#endif
