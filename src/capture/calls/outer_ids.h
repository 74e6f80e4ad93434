/* A process in another pid namespace knows its threads by other ids than the recorder does. */
#ifndef CAPTURE_CALLS_OUTER_IDS_H
#define CAPTURE_CALLS_OUTER_IDS_H

#include "decode/calls/processes.h"

/* What one look at /proc has shown. All zero is none. */
struct outer_ids {
    int pid;
    struct map by_own_id;
};

/* The recorder's id for a thread of a process that has an `outer_pid`; 0 if the thread is gone. */
int outer_ids_find(struct outer_ids *ids, const struct process *process, uint64_t own_id);

void outer_ids_free(struct outer_ids *ids);

#endif
