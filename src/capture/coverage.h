/*
 * What was being recorded, and when. A leader that sees only some processes and functions, or lets
 * them pause themselves, says so here, and its sampler keeps to the same. Times are time_now()'s.
 */
#ifndef CAPTURE_COVERAGE_H
#define CAPTURE_COVERAGE_H

#include "base/map.h"

struct catalog;
struct exclusions;

enum coverage_state {
    COVERAGE_UNPROBED,
    COVERAGE_PAUSED,
    COVERAGE_RECORDED,
};

/* All zero is an empty one. */
struct coverage {
    const struct exclusions *exclusions; /* besides those in each binary */

    struct map processes; /* by the id that a process knows itself by */
    uint64_t known_until; /* every change before this has been noted */
    uint64_t asked_until; /* nothing earlier will be asked about */
    uint64_t resumes;     /* counts the changes to COVERAGE_RECORDED */
};

/* The probes of a process have connected: after its start, a fork or an exec. */
void coverage_begin(struct coverage *coverage, uint64_t pid, uint64_t time, bool is_paused);

void coverage_switch(struct coverage *coverage, uint64_t pid, uint64_t time, bool pauses);

/*
 * Ask in order of time. Probes that connected before `started`, the time of the process's fork or
 * last exec, were another program's.
 */
enum coverage_state coverage_at(struct coverage *coverage, uint64_t pid, uint64_t started,
                                uint64_t time);

/* Forgets the processes that are gone, both from the system and from the catalog. */
void coverage_forget_ended(struct coverage *coverage, const struct catalog *catalog);

void coverage_free(struct coverage *coverage);

#endif
