/* Delivers what the kernel has added up, as summaries: each time, what is new since the last. */
#ifndef CAPTURE_SYSCALLS_TOTALS_H
#define CAPTURE_SYSCALLS_TOTALS_H

#include "capture/syscalls/syscall_catalog.h"

/* Set the first three members, and the rest to zero. */
struct totals {
    struct syscall_catalog *names;
    bool is_per_thread;
    uint64_t origin; /* on the tracer's clock */

    struct map owners; /* from a pid, or a tid, to a struct cell_owner */
    id_list ended;
    latency_cell_list cells;
};

/* Keeps up with tasks that start and end. Returns whether there may be more to hear. */
bool totals_listen(struct totals *totals);

bool totals_deliver(struct totals *totals, bool is_last, struct sink *sink, struct error *error);
void totals_free(struct totals *totals);

#endif
