/* Threads that share out a list of independent jobs. */
#ifndef OS_WORKERS_H
#define OS_WORKERS_H

#include <stddef.h>

struct workers;

/* `count` includes the calling thread, which is worker 0. No thread starts until one is needed. */
struct workers *workers_create(size_t count);

/* Calls `work` once for each job, and returns when all are done. */
void workers_run(struct workers *team, size_t job_count,
                 void (*work)(void *context, size_t job, size_t worker), void *context);

void workers_free(struct workers *team);

/* The processors that this process may run on. */
size_t workers_processor_count(void);

#endif
