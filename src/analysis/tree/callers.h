/* Who calls a function, and whom it calls. */
#ifndef ANALYSIS_TREE_CALLERS_H
#define ANALYSIS_TREE_CALLERS_H

#include "analysis/result.h"
#include "analysis/tree/call_edges.h"
#include "analysis/tree/flat.h"

enum caller_role {
    ROLE_CALLER = 1,
    ROLE_SELF = 2,
    ROLE_CALLEE = 4,
};

/* The rows of a set of roles, in that order, and within each largest first. */
struct result callers_query(const struct profile *profile, const call_edge_list *edges,
                            const struct row *row, unsigned roles);

#endif
