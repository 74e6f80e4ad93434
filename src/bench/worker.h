/*
 * The inside of a round. On both sides sonde starts itself as a worker, under any wrapper, so the
 * clock and the count begin only when the sandbox stands.
 */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "bench/micro.h"
#include "bench/ruleset.h"

/* The argument of `sonde bench` after which the rest are a worker's. */
#define WORKER_FLAG "--as-worker"

struct job {
    int micro;            /* an enum micro_kind */
    char *const *command; /* if there is no micro */
    const char *scratch;  /* or null */
    uint64_t depth;
    struct ruleset ruleset; /* none, if it has no layers */
};

struct job_report {
    uint64_t elapsed;
    int exit_code;
};

/* Appends the worker's arguments, from WORKER_FLAG on. The list owns its texts. */
void worker_describe(const struct job *job, text_list *arguments);

/* Does the job that the arguments after the flag describe, and reports on standard output. */
bool worker_run(char **arguments, struct error *error);

/* Finds the report among whatever a wrapper has printed too. */
bool worker_read_report(const char *output, struct job_report *report);

#endif
