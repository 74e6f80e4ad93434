/* An agent cannot see a thread end, so the recorder marks the states of those that have. */
#ifndef CAPTURE_CALLS_PATCHING_ROSTER_H
#define CAPTURE_CALLS_PATCHING_ROSTER_H

#include "decode/calls/processes.h"

/* All zero is an empty one. */
struct rosters {
    struct map by_key; /* of a process */
    uint64_t next_pass;
};

/* Unless it has done so lately. */
void rosters_sweep(struct rosters *rosters, const struct processes *processes);

void rosters_free(struct rosters *rosters);

#endif
