/* Who calls a function, and whom it calls. */
#ifndef ANALYSIS_NEIGHBOURS_H
#define ANALYSIS_NEIGHBOURS_H

#include "analysis/profile.h"

/* The caller of a function that was at the bottom of its stack. */
#define NO_CALLER UINT32_MAX

struct arc {
    uint32_t function; /* at the other end */
    uint64_t calls;
    uint64_t total;
};

typedef VECTOR(struct arc) arc_list;

/*
 * Both lists are largest first. Recursive stretches count once: the callers' totals add up to the
 * function's, and so do the callees' with its self.
 */
struct neighbours {
    arc_list callers;
    arc_list callees;
};

struct neighbours neighbours_of(const struct profile *profile, uint32_t function);
void neighbours_free(struct neighbours *neighbours);

#endif
