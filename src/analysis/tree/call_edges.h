/* Who calls whom: every pair of caller and callee. */
#ifndef ANALYSIS_TREE_CALL_EDGES_H
#define ANALYSIS_TREE_CALL_EDGES_H

#include "analysis/tree/profile.h"

/* The caller of a function that was at the bottom of its stack. */
#define NO_CALLER UINT32_MAX

/* The two shares differ only where there is recursion. */
struct link {
    uint32_t caller; /* or NO_CALLER */
    uint32_t callee;
    uint64_t calls;
    uint64_t of_callee; /* a function's callers add up to its total */
    uint64_t of_caller; /* its callees and its self do too */
};

typedef VECTOR(struct link) link_list;

static inline uint64_t link_weight(const struct link *link)
{
    return MAX(link->of_callee, link->of_caller);
}

/* Heaviest first. The caller frees the list. */
link_list links_of(const struct profile *profile);

#endif
