#include "analysis/tree/call_edges.h"

call_edge_list call_edges_find(const struct profile *profile, id_list *by_node)
{
    const struct tree_node *nodes = profile->tree->nodes.items;
    call_edge_list edges = {0};
    AUTO_FREE struct map indexes = {0};

    for (size_t i = 0; i < profile->tree->nodes.count; i++) {
        const struct tree_node *node = &nodes[i];
        uint32_t *index = vector_reach(by_node, i);
        if (node->parent == NO_NODE)
            continue;

        const struct tree_node *parent = &nodes[node->parent];
        struct call_edge edge = {parent->parent == NO_NODE ? NO_CALLER : parent->function,
                                 node->function};
        *index =
            (uint32_t)map_index(&indexes, (uint64_t)edge.caller << 32 | edge.callee, &edges, edge);

        struct call_edge *sum = vector_reach(&edges, *index);
        sum->calls += node->calls;
        sum->knows_calls |= profile_knows_path_calls(profile, (uint32_t)i);
        sum->self += profile->paths[i].self;
        sum->of_caller += profile->paths[i].total;
    }
    return edges;
}

struct open_edge {
    uint32_t edge;     /* that led to this frame */
    uint32_t shadowed; /* the depth of the same function's next frame outwards, or 0 */
};

struct edge_walk {
    call_edge_list edges;
    id_list by_node;
    VECTOR(struct open_edge) path; /* by depth, less one */
    id_list innermost;             /* by function: the depth of its innermost open frame, or 0 */
};

static void visit(struct edge_walk *state, const struct walk *walk)
{
    uint32_t *innermost = vector_reach(&state->innermost, walk_node(walk)->function);
    struct open_edge *frame = vector_reach(&state->path, walk->depth - 1);
    if (walk->is_leaving) {
        *innermost = frame->shadowed;
        return;
    }

    uint64_t total = walk_path(walk)->total;
    *frame = (struct open_edge){*vector_reach(&state->by_node, walk->node), *innermost};

    /* A recursive frame takes its time back from the callee through which it was reached. */
    if (*innermost)
        vector_reach(&state->edges, state->path.items[*innermost].edge)->of_caller -= total;
    else
        vector_reach(&state->edges, frame->edge)->of_callee += total;
    *innermost = (uint32_t)walk->depth;
}

static int compare_edges(const void *left, const void *right)
{
    const struct call_edge *a = left;
    const struct call_edge *b = right;

    if (call_edge_weight(a) != call_edge_weight(b))
        return COMPARE(call_edge_weight(b), call_edge_weight(a));
    return a->caller != b->caller ? COMPARE(a->caller, b->caller) : COMPARE(a->callee, b->callee);
}

call_edge_list call_edges_of(const struct profile *profile)
{
    struct edge_walk state = {0};

    state.edges = call_edges_find(profile, &state.by_node);
    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); walk_next(&walk);)
            visit(&state, &walk);
    }
    vector_free(&state.by_node);
    vector_free(&state.path);
    vector_free(&state.innermost);

    size_t kept = 0;
    vector_each(edge, &state.edges) {
        if (!profile->catalog->functions.items[edge->callee].is_placeholder)
            state.edges.items[kept++] = *edge;
    }
    state.edges.count = kept;
    vector_sort(&state.edges, compare_edges);
    return state.edges;
}
