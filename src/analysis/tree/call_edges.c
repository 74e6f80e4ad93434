#include "analysis/tree/call_edges.h"

struct open_link {
    size_t edge;       /* that led to this frame */
    uint32_t shadowed; /* the depth of the same function's next frame outwards, or 0 */
};

struct linker {
    call_edge_list edges;
    struct map indexes;            /* from a pair to 1 + its link */
    VECTOR(struct open_link) path; /* by depth, less one */
    id_list innermost;             /* by function: the depth of its innermost open frame, or 0 */
};

static size_t link_between(struct linker *linker, uint32_t caller, uint32_t callee)
{
    return map_index(&linker->indexes, (uint64_t)caller << 32 | callee, &linker->edges,
                     (struct call_edge){caller, callee});
}

static void visit(struct linker *linker, const struct walk *walk)
{
    const struct tree_node *node = walk_node(walk);
    uint32_t *innermost = vector_reach(&linker->innermost, node->function);
    if (walk->is_leaving) {
        *innermost = linker->path.items[walk->depth - 1].shadowed;
        return;
    }

    uint64_t total = walk_path(walk)->total;
    uint32_t caller =
        walk->depth > 1 ? walk->profile->tree->nodes.items[node->parent].function : NO_CALLER;
    size_t index = link_between(linker, caller, node->function);
    struct call_edge *edges = linker->edges.items;

    *vector_reach(&linker->path, walk->depth - 1) = (struct open_link){index, *innermost};
    edges[index].calls += node->calls;
    edges[index].of_caller += total;

    /* A recursive frame takes its time back from the callee through which it was reached. */
    if (*innermost)
        edges[linker->path.items[*innermost].edge].of_caller -= total;
    else
        edges[index].of_callee += total;
    *innermost = (uint32_t)walk->depth;
}

static int compare_links(const void *left, const void *right)
{
    const struct call_edge *a = left;
    const struct call_edge *b = right;

    if (call_edge_weight(a) != call_edge_weight(b))
        return COMPARE(call_edge_weight(b), call_edge_weight(a));
    return a->caller != b->caller ? COMPARE(a->caller, b->caller) : COMPARE(a->callee, b->callee);
}

call_edge_list call_edges_of(const struct profile *profile)
{
    struct linker linker = {0};

    vector_reserve(&linker.edges, 1);
    vector_reserve(&linker.path, 1);
    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); walk_next(&walk);)
            visit(&linker, &walk);
    }
    map_free(&linker.indexes);
    vector_free(&linker.path);
    vector_free(&linker.innermost);
    vector_sort(&linker.edges, compare_links);
    return linker.edges;
}
