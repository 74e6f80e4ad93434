#include "base/graph.h"

#define UNPLACED UINT32_MAX

/* Groups the numbers below `count` by their keys, which lie `stride` numbers apart. */
static struct grouped group_by(const uint32_t *keys, size_t stride, size_t count, size_t groups)
{
    struct grouped grouped = {
        .starts = memory_zeroed(groups + 2, sizeof(uint32_t)),
        .items = memory_zeroed(count + 1, sizeof(uint32_t)),
    };

    for (size_t i = 0; i < count; i++)
        grouped.starts[keys[i * stride] + 2]++;
    for (size_t i = 2; i <= groups; i++)
        grouped.starts[i] += grouped.starts[i - 1];
    for (size_t i = 0; i < count; i++)
        grouped.items[grouped.starts[keys[i * stride] + 1]++] = (uint32_t)i;
    return grouped;
}

struct visit {
    uint32_t vertex;
    uint32_t next_edge; /* in `outgoing.items` */
    uint32_t number;
};

/* Tarjan's algorithm, with a stack of its own, since call chains can be very long. */
struct search {
    struct graph *graph;
    uint32_t *lowest; /* by vertex: the lowest number that it reaches; 0 before it is visited */
    uint32_t visited;
    VECTOR(struct visit) path;
    id_list unplaced;
};

static void enter(struct search *search, uint32_t vertex)
{
    search->lowest[vertex] = ++search->visited;
    search->graph->components[vertex] = UNPLACED;
    vector_push(&search->unplaced, vertex);
    vector_push(&search->path,
                (struct visit){vertex, search->graph->outgoing.starts[vertex], search->visited});
}

static void leave(struct search *search)
{
    struct graph *graph = search->graph;
    struct visit visit = search->path.items[--search->path.count];
    if (search->lowest[visit.vertex] != visit.number)
        return;

    while (graph->components[visit.vertex] == UNPLACED)
        graph->components[search->unplaced.items[--search->unplaced.count]] =
            (uint32_t)graph->component_count;
    graph->component_count++;
}

static void search_from(struct search *search, const struct edge *edges, uint32_t start)
{
    const struct graph *graph = search->graph;

    for (enter(search, start); search->path.count;) {
        struct visit *visit = vector_last(&search->path);
        if (visit->next_edge == graph->outgoing.starts[visit->vertex + 1]) {
            leave(search);
            continue;
        }

        /* An edge to a new vertex is looked at again on the way back. */
        uint32_t target = edges[graph->outgoing.items[visit->next_edge]].to;
        if (!search->lowest[target]) {
            enter(search, target);
            continue;
        }
        if (graph->components[target] == UNPLACED)
            search->lowest[visit->vertex] =
                MIN(search->lowest[visit->vertex], search->lowest[target]);
        visit->next_edge++;
    }
}

void graph_build(struct graph *graph, size_t vertex_count, const struct edge *edges,
                 size_t edge_count)
{
    *graph = (struct graph){
        .vertex_count = vertex_count,
        .outgoing = group_by(edges ? &edges->from : NULL, 2, edges ? edge_count : 0, vertex_count),
        .incoming = group_by(edges ? &edges->to : NULL, 2, edges ? edge_count : 0, vertex_count),
        .components = memory_zeroed(vertex_count + 1, sizeof(uint32_t)),
    };

    struct search search = {graph, memory_zeroed(vertex_count + 1, sizeof(uint32_t))};
    for (uint32_t vertex = 0; vertex < vertex_count; vertex++) {
        if (!search.lowest[vertex])
            search_from(&search, edges, vertex);
    }
    graph->members = group_by(graph->components, 1, vertex_count, graph->component_count);

    free(search.lowest);
    vector_free(&search.path);
    vector_free(&search.unplaced);
}

static void free_grouped(struct grouped *grouped)
{
    free(grouped->starts);
    free(grouped->items);
}

void graph_free(struct graph *graph)
{
    free_grouped(&graph->outgoing);
    free_grouped(&graph->incoming);
    free_grouped(&graph->members);
    free(graph->components);
}
