/* One run of one side, in a fresh process. */
#ifndef BENCH_ROUND_H
#define BENCH_ROUND_H

#include "bench/worker.h"
#include "capture/syscalls/bpf_tracer.h"

struct side {
    text_list arguments; /* the wrapper's and the worker's, and a null */
    char *subject;       /* what to blame for a failure */
};

/* The wrapper may be null. `program` is sonde's path. */
struct side side_create(const char *name, char *const *wrapper, const char *program,
                        const struct job *job);
void side_free(struct side *side);

/*
 * Fails, quoting the end of what the round wrote to standard error, unless there is a report and
 * its exit code is 0 or `may_fail` is set. The tracer may be null.
 */
bool round_run(const struct side *side, struct bpf_tracer *tracer, bool may_fail, uint64_t *elapsed,
               struct error *error);

#endif
