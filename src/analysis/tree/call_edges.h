/* Who calls whom: every pair of caller and callee. */
#ifndef ANALYSIS_TREE_CALL_EDGES_H
#define ANALYSIS_TREE_CALL_EDGES_H

#include "analysis/tree/profile.h"

/* The caller of a function that was at the bottom of its stack. */
#define NO_CALLER UINT32_MAX

/* The two shares differ only where there is recursion. */
struct call_edge {
    uint32_t caller; /* or NO_CALLER */
    uint32_t callee;
    uint64_t calls;
    uint64_t of_callee; /* a function's callers add up to its total */
    uint64_t of_caller; /* its callees and its self do too */
    uint64_t self;      /* the callee's, in these calls; its callers add up to its self */
    bool knows_calls;
};

typedef VECTOR(struct call_edge) call_edge_list;

static inline uint64_t call_edge_weight(const struct call_edge *edge)
{
    return MAX(edge->of_callee, edge->of_caller);
}

/*
 * In the order of their first nodes, before recursion is allowed for: `of_caller` is the sum over
 * all calls, and `of_callee` is 0. Fills the empty list with the edge that leads to each node.
 */
call_edge_list call_edges_find(const struct profile *profile, id_list *by_node);

/* Heaviest first, and with none that leads to a placeholder. The caller frees the list. */
call_edge_list call_edges_of(const struct profile *profile);

#endif
