/* A directed graph's edges by vertex, and its cycles. Vertices are numbered from 0. */
#ifndef BASE_GRAPH_H
#define BASE_GRAPH_H

#include "base/vector.h"

struct edge {
    uint32_t from;
    uint32_t to;
};

/* Some numbers, sorted into groups: group g is items[starts[g]] up to items[starts[g + 1]]. */
struct grouped {
    uint32_t *starts;
    uint32_t *items;
};

/* `item` is a pointer to each number of one group in turn. */
#define grouped_each(item, grouped, group)                             \
    for (uint32_t *item = (grouped)->items + (grouped)->starts[group]; \
         item < (grouped)->items + (grouped)->starts[(group) + 1]; item++)

struct graph {
    size_t vertex_count;
    struct grouped outgoing; /* indexes of edges, by vertex */
    struct grouped incoming;

    /* Vertices that all reach each other. An edge never leads to a later component. */
    size_t component_count;
    uint32_t *components; /* by vertex */
    struct grouped members;
};

void graph_build(struct graph *graph, size_t vertex_count, const struct edge *edges,
                 size_t edge_count);
void graph_free(struct graph *graph);

static inline size_t grouped_count(const struct grouped *grouped, uint32_t group)
{
    return grouped->starts[group + 1] - grouped->starts[group];
}

#endif
