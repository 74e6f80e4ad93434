/* A binary's trampolines for one process, which are written before the process is stopped. */
#ifndef CAPTURE_CALLS_PATCHING_DRAFT_H
#define CAPTURE_CALLS_PATCHING_DRAFT_H

#include "capture/calls/patching/areas.h"
#include "capture/calls/patching/binaries.h"

struct area_draft {
    struct placed_plan placed;
    struct area area;               /* its header lacks the recorder and the hooks */
    struct trampolines trampolines; /* the assembly has all the area's contents */
};

/* Adds the area to the map. `memory` is the process's. Free the draft whether or not this succeeds.
 */
bool area_draft_write(struct area_draft *draft, const struct placed_plan *placed,
                      struct memory_map *map, int memory, struct error *error);

/* Whether it is for that binary in that place, and its own place is still free. */
bool area_draft_fits(const struct area_draft *draft, const struct placed_plan *placed,
                     const struct memory_map *map);

void area_draft_free(struct area_draft *draft);

#endif
