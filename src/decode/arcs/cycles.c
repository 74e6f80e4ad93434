#include "decode/arcs/cycles.h"

/* Each cycle can take as long as the graph is deep. After this many steps, cycles are only cut. */
#define MOST_STEPS (1U << 27)

enum search_mark {
    MARK_UNSEEN,
    MARK_ON_PATH,
    MARK_DONE,
};

struct cycle_search {
    struct graph graph;
    const struct edge *arcs;
    uint64_t *costs;
    bool *is_cut;
    uint8_t *marks;   /* by vertex */
    uint32_t *passed; /* by vertex: how many of its arcs are known to lead to no cycle */
    id_list path;     /* of vertices, each of which leads to the next by its current arc */
    uint64_t steps;
};

static uint32_t current_arc(const struct cycle_search *search, uint32_t vertex)
{
    const struct grouped *outgoing = &search->graph.outgoing;

    return outgoing->items[outgoing->starts[vertex] + search->passed[vertex]];
}

/* The last vertex's current arc leads back to `head`. The search goes on from the cheapest arc. */
static void cut_cycle(struct cycle_search *search, uint32_t head)
{
    const uint32_t *path = search->path.items;
    size_t first = search->path.count - 1;
    size_t cheapest = first;

    while (path[first] != head && search->steps++ < MOST_STEPS) {
        first--;
        if (search->costs[current_arc(search, path[first])] <
            search->costs[current_arc(search, path[cheapest])])
            cheapest = first;
    }

    uint32_t arc = current_arc(search, path[cheapest]);
    uint64_t lap = search->costs[arc];
    for (size_t i = first; i < search->path.count; i++)
        search->costs[current_arc(search, path[i])] -= lap;
    search->is_cut[arc] = true;

    while (search->path.count > cheapest + 1)
        search->marks[path[--search->path.count]] = MARK_UNSEEN;
}

static void search_from(struct cycle_search *search, uint32_t start)
{
    search->marks[start] = MARK_ON_PATH;
    vector_push(&search->path, start);

    while (search->path.count) {
        uint32_t vertex = *vector_last(&search->path);
        if (search->passed[vertex] == grouped_count(&search->graph.outgoing, vertex)) {
            search->marks[vertex] = MARK_DONE;
            search->path.count--;
            continue;
        }

        uint32_t arc = current_arc(search, vertex);
        uint32_t callee = search->arcs[arc].to;
        if (search->is_cut[arc] || search->marks[callee] == MARK_DONE) {
            search->passed[vertex]++;
        } else if (search->marks[callee] == MARK_ON_PATH) {
            cut_cycle(search, callee);
        } else {
            search->marks[callee] = MARK_ON_PATH;
            vector_push(&search->path, callee);
        }
    }
}

void cycles_cut(size_t vertex_count, const struct edge *arcs, size_t arc_count, uint64_t *costs,
                bool *is_cut)
{
    AUTO_FREE uint8_t *marks = memory_zeroed(vertex_count + 1, sizeof(*marks));
    AUTO_FREE uint32_t *passed = memory_zeroed(vertex_count + 1, sizeof(*passed));
    struct cycle_search search = {.arcs = arcs, .marks = marks, .passed = passed};

    search.costs = costs;
    search.is_cut = is_cut;
    graph_build(&search.graph, vertex_count, arcs, arc_count);

    /* A vertex that is unseen again was unseen when its search began, so it comes later. */
    for (uint32_t vertex = 0; vertex < vertex_count; vertex++) {
        if (marks[vertex] == MARK_UNSEEN)
            search_from(&search, vertex);
    }
    graph_free(&search.graph);
    vector_free(&search.path);
}
