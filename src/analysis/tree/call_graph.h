/* The call graph as gprof sees it: each arc carries time, and mutual recursion forms a cycle. */
#ifndef ANALYSIS_TREE_CALL_GRAPH_H
#define ANALYSIS_TREE_CALL_GRAPH_H

#include "analysis/tree/profile.h"
#include "base/graph.h"

/* Of a function, a cycle or an arc. Without call counts, `calls` counts samples along arcs. */
struct graph_figures {
    double self;
    double children;      /* callees outside its cycle; an arc within one carries no time */
    uint64_t calls;       /* from other functions; for a cycle, from outside it */
    uint64_t inner_calls; /* of a function to itself; for a cycle, between its members */
};

/* Vertices are the catalog's functions. */
struct call_graph {
    struct graph graph;
    VECTOR(struct edge) edges;
    VECTOR(struct graph_figures) arcs; /* by edge */
    struct graph_figures *functions;
    struct graph_figures *components;
};

/* Times are the tree's own; but where those are estimates, they are shared out afresh, unrounded.
 */
void call_graph_build(struct call_graph *graph, const struct profile *profile);
void call_graph_free(struct call_graph *graph);

static inline bool call_graph_is_inner(const struct call_graph *graph, uint32_t arc)
{
    const struct edge *edge = &graph->edges.items[arc];
    return graph->graph.components[edge->from] == graph->graph.components[edge->to];
}

#endif
