#include "analysis/neighbours.h"

#include <assert.h>

struct arc_tally {
    arc_list arcs;
    struct map indexes; /* from a function to 1 + its arc */
};

static struct arc *arc_to(struct arc_tally *tally, uint32_t function)
{
    if (!map_get(&tally->indexes, function))
        map_put(&tally->indexes, function,
                1 + vector_push(&tally->arcs, (struct arc){.function = function}));
    return &tally->arcs.items[map_get(&tally->indexes, function) - 1];
}

static int compare_arcs(const void *left, const void *right)
{
    const struct arc *a = left;
    const struct arc *b = right;

    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

static arc_list finish_tally(struct arc_tally *tally)
{
    map_free(&tally->indexes);
    vector_sort(&tally->arcs, compare_arcs);
    return tally->arcs;
}

struct search {
    uint32_t function;
    struct arc_tally callers;
    struct arc_tally callees;
    size_t nesting;
    id_list open_callees; /* for each of the function's frames that has a frame above it */
};

/* A path's self time belongs to what the innermost frame of the function was calling. */
static void visit(struct search *search, const struct walk *walk)
{
    const struct tree_node *node = walk_node(walk);
    const struct tree_node *parent = &walk->profile->tree->nodes.items[node->parent];
    bool is_target = node->function == search->function;
    bool is_callee = walk->depth > 1 && parent->function == search->function;

    if (walk->is_leaving) {
        search->nesting -= is_target;
        search->open_callees.count -= is_callee;
        return;
    }

    if (is_callee) {
        arc_to(&search->callees, node->function)->calls += node->calls;
        vector_push(&search->open_callees, node->function);
    }
    if (is_target) {
        struct arc *arc = arc_to(&search->callers, walk->depth > 1 ? parent->function : NO_CALLER);
        arc->calls += node->calls;
        arc->total += search->nesting++ ? 0 : walk_path(walk)->total;
    } else if (search->open_callees.count) {
        assert(search->open_callees.items);
        arc_to(&search->callees, *vector_last(&search->open_callees))->total +=
            walk_path(walk)->self;
    }
}

struct neighbours neighbours_of(const struct profile *profile, uint32_t function)
{
    struct search search = {.function = function};

    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); walk_next(&walk);)
            visit(&search, &walk);
    }
    vector_free(&search.open_callees);
    return (struct neighbours){finish_tally(&search.callers), finish_tally(&search.callees)};
}

void neighbours_free(struct neighbours *neighbours)
{
    vector_free(&neighbours->callers);
    vector_free(&neighbours->callees);
}
