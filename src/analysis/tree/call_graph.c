#include "analysis/tree/call_graph.h"

#include "analysis/tree/call_edges.h"

#define NO_ARC UINT32_MAX

static bool is_arc(const struct call_edge *edge, const struct catalog *catalog)
{
    return edge->caller != NO_CALLER && !catalog->functions.items[edge->caller].is_placeholder &&
           !catalog->functions.items[edge->callee].is_placeholder;
}

/* Returns the arc that leads to each node, or NO_ARC. An edge with no known caller is no arc. */
static uint32_t *collect_arcs(struct call_graph *graph, const struct profile *profile)
{
    bool has_calls = profile->type->capabilities & HAS_CALL_COUNTS;
    id_list by_node = {0};
    AUTO_FREE call_edge_list edges = call_edges_find(profile, &by_node);
    AUTO_FREE id_list arcs = {0}; /* by edge */

    vector_each(edge, &edges) {
        vector_push(&arcs, is_arc(edge, profile->catalog) ? (uint32_t)graph->arcs.count : NO_ARC);
        if (!is_arc(edge, profile->catalog)) {
            graph->functions[edge->callee].calls += edge->calls;
        } else {
            vector_push(&graph->edges, (struct edge){edge->caller, edge->callee});
            vector_push(&graph->arcs,
                        (struct graph_figures){.calls = has_calls ? edge->calls : edge->of_caller});
        }
    }

    for (size_t i = 0; i < by_node.count; i++) {
        const struct tree_node *node = &profile->tree->nodes.items[i];
        by_node.items[i] =
            node->parent == NO_NODE ? NO_ARC : *vector_reach(&arcs, by_node.items[i]);
        graph->functions[node->function].self += (double)profile->paths[i].self;
    }
    return by_node.items;
}

static void count_calls(struct call_graph *graph)
{
    for (size_t i = 0; i < graph->graph.vertex_count; i++) {
        graph->components[graph->graph.components[i]].self += graph->functions[i].self;
        graph->components[graph->graph.components[i]].calls += graph->functions[i].calls;
    }

    for (uint32_t i = 0; i < graph->edges.count; i++) {
        const struct edge *edge = &graph->edges.items[i];
        struct graph_figures *callee = &graph->functions[edge->to];
        struct graph_figures *component = &graph->components[graph->graph.components[edge->to]];
        uint64_t calls = graph->arcs.items[i].calls;
        if (edge->from == edge->to) {
            callee->inner_calls += calls;
            continue;
        }

        callee->calls += calls;
        if (call_graph_is_inner(graph, i))
            component->inner_calls += calls;
        else
            component->calls += calls;
    }
}

/* An arc's own time is what was spent below it before leaving the callee's cycle. */
static void measure_arcs(struct call_graph *graph, const struct profile *profile,
                         const uint32_t *arcs)
{
    AUTO_FREE uint64_t *within = memory_zeroed(profile->tree->nodes.count + 1, sizeof(*within));

    for (size_t i = profile->tree->nodes.count; i-- > 0;) {
        within[i] += profile->paths[i].self;
        if (arcs[i] == NO_ARC)
            continue;

        if (call_graph_is_inner(graph, arcs[i])) {
            within[profile->tree->nodes.items[i].parent] += within[i];
        } else {
            graph->arcs.items[arcs[i]].self += (double)within[i];
            graph->arcs.items[arcs[i]].children += (double)(profile->paths[i].total - within[i]);
        }
    }
}

static void estimate_arc(struct call_graph *graph, uint32_t index)
{
    const struct graph_figures *callee =
        &graph->components[graph->graph.components[graph->edges.items[index].to]];
    struct graph_figures *arc = &graph->arcs.items[index];
    double share = callee->calls ? (double)arc->calls / (double)callee->calls : 0;

    arc->self = callee->self * share;
    arc->children = callee->children * share;
}

/* Callees come first, so each is complete when its callers take their shares. */
static void sum_children(struct call_graph *graph, bool estimates)
{
    for (uint32_t component = 0; component < graph->graph.component_count; component++) {
        grouped_each(function, &graph->graph.members, component) {
            grouped_each(index, &graph->graph.outgoing, *function) {
                const struct graph_figures *arc = &graph->arcs.items[*index];
                if (estimates && !call_graph_is_inner(graph, *index))
                    estimate_arc(graph, *index);
                graph->functions[*function].children += arc->self + arc->children;
            }
            graph->components[component].children += graph->functions[*function].children;
        }
    }
}

void call_graph_build(struct call_graph *graph, const struct profile *profile)
{
    size_t count = profile->catalog->functions.count;
    bool estimates =
        (profile->type->capabilities & (HAS_ESTIMATES | HAS_ARC_COSTS)) == HAS_ESTIMATES;

    *graph = (struct call_graph){
        .functions = memory_zeroed(count + 1, sizeof(*graph->functions)),
        .components = memory_zeroed(count + 1, sizeof(*graph->components)),
    };
    AUTO_FREE uint32_t *arcs = collect_arcs(graph, profile);
    graph_build(&graph->graph, count, graph->edges.items, graph->edges.count);
    count_calls(graph);
    if (!estimates)
        measure_arcs(graph, profile, arcs);
    sum_children(graph, estimates);
}

void call_graph_free(struct call_graph *graph)
{
    graph_free(&graph->graph);
    vector_free(&graph->edges);
    vector_free(&graph->arcs);
    free(graph->functions);
    free(graph->components);
}
