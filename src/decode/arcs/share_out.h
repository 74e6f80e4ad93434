/*
 * Makes call paths out of a call graph. What a function costs, with all that it calls, is shared
 * among its callers in proportion to the weights of their arcs. Amounts stay whole, and each
 * function's own amount and each arc's calls add up exactly.
 */
#ifndef DECODE_ARCS_SHARE_OUT_H
#define DECODE_ARCS_SHARE_OUT_H

#include "base/graph.h"

struct weighted_graph {
    size_t function_count;
    const uint64_t *selves; /* by function */
    size_t arc_count;
    const struct edge *arcs;
    const uint64_t *calls;   /* by arc */
    const uint64_t *weights; /* by arc; gprof's assumption is that they are the calls */
};

/* Hears each path before and after the longer paths that start with it. */
struct path_visitor {
    void (*enter)(struct path_visitor *visitor, uint32_t function, uint64_t calls, uint64_t self);
    void (*leave)(struct path_visitor *visitor, uint32_t function);
};

/* Fails, without a visit, if there would be too many paths. */
bool share_out(const struct weighted_graph *input, struct path_visitor *visitor,
               struct error *error);

#endif
