/* The agent's file, and how it is loaded into a process. */
#ifndef CAPTURE_CALLS_PATCHING_AGENT_IMAGE_H
#define CAPTURE_CALLS_PATCHING_AGENT_IMAGE_H

#include "capture/calls/patching/areas.h"
#include "capture/calls/region.h"

struct agent_image {
    struct image *image;
    uint64_t data; /* where its writable part starts */
    uint64_t end;
    uint64_t settings; /* the addresses of these variables and functions, as linked */
    uint64_t extras;
    uint64_t wiped;
    uint64_t wiped_size;
    uint64_t event_hook;
    uint64_t tap_hook;
};

/* It starts all zero. Free it whether or not this succeeds. */
bool agent_image_open(struct agent_image *agent, struct error *error);
void agent_image_free(struct agent_image *agent);

/*
 * Maps the agent and the region in about `budget` bytes of address space, and sets the area. With
 * a budget of 0 it is as small as can be. Its header's `recorder` is the caller's.
 */
bool agent_image_load(const struct agent_image *agent, const struct region *region, uint64_t budget,
                      struct remote_caller *caller, struct area *area, struct error *error);

#endif
