/*
 * Callees are dealt with before their callers. Each has a tree of all that it stands for, which is
 * cut into a piece for each caller. Mutually recursive functions have one tree between them.
 */
#include "decode/arcs/share_out.h"

#include "base/units.h"

#define NONE 0 /* node 0 is the root, which is nobody's child */

/*
 * A graph has exponentially many paths. So a branch with less than this part of all samples goes to
 * one caller whole, and after this many nodes every branch does.
 */
#define FINEST_SHARE 2000
#define MOST_FINE_NODES (1U << 21)
#define MOST_NODES (1U << 24)

struct node {
    uint32_t function;
    uint32_t first_child;
    uint32_t next_sibling;
    uint64_t calls;
    uint64_t self;
    uint64_t total;
};

/* Some of one node's samples, which are still to be moved to its copy. */
struct cut {
    uint32_t original;
    uint32_t copy;
};

struct cycle_member {
    uint32_t node;
    uint32_t towards_head; /* the next function on a way to its cycle's head, plus 1 */
    bool is_placed;
};

struct spanning_forest {
    const struct weighted_graph *input;
    struct graph graph;
    VECTOR(struct node) nodes;
    struct cycle_member *members; /* by function */
    uint64_t finest;
    VECTOR(struct cut) cuts;
    id_list queue;
};

static struct node *node_at(const struct spanning_forest *forest, uint32_t index)
{
    return &forest->nodes.items[index];
}

static uint32_t add_node(struct spanning_forest *forest, uint32_t function, uint64_t total)
{
    return (uint32_t)vector_push(&forest->nodes,
                                 (struct node){.function = function, .total = total});
}

static void adopt(struct spanning_forest *forest, uint32_t parent, uint32_t child)
{
    node_at(forest, child)->next_sibling = node_at(forest, parent)->first_child;
    node_at(forest, parent)->first_child = child;
}

static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    long double exact = whole ? (long double)amount * part / whole + 0.5L : 0;
    return exact < amount ? (uint64_t)exact : amount;
}

static uint32_t start_cut(struct spanning_forest *forest, uint32_t original, uint64_t amount)
{
    uint32_t copy = add_node(forest, node_at(forest, original)->function, amount);
    struct node *node = node_at(forest, original);

    node_at(forest, copy)->calls = part_of(node->calls, amount, node->total);
    node->calls -= node_at(forest, copy)->calls;
    node->total -= amount;
    vector_push(&forest->cuts, (struct cut){original, copy});
    return copy;
}

/* Takes from each child in proportion. What rounding leaves owing is carried on to the next. */
static void finish_cut(struct spanning_forest *forest, struct cut cut)
{
    uint64_t wanted = node_at(forest, cut.copy)->total;
    uint64_t whole = wanted + node_at(forest, cut.original)->total;
    uint64_t passed = 0;
    uint64_t taken = 0;
    uint32_t child = node_at(forest, cut.original)->first_child;

    node_at(forest, cut.original)->first_child = NONE;
    for (uint32_t next; child != NONE; child = next) {
        uint64_t total = node_at(forest, child)->total;
        next = node_at(forest, child)->next_sibling;
        passed += total;

        uint64_t due = part_of(wanted, passed, whole);
        uint64_t amount = due > taken ? due - taken : 0;
        if (total <= forest->finest || forest->nodes.count > MOST_FINE_NODES)
            amount = 2 * amount >= total ? total : 0;
        if (wanted - taken > whole - passed)
            amount = MAX(amount, wanted - taken - (whole - passed));
        amount = MIN(amount, MIN(total, wanted - taken));
        taken += amount;

        adopt(forest, amount && amount == total ? cut.copy : cut.original, child);
        if (amount && amount < total)
            adopt(forest, cut.copy, start_cut(forest, child, amount));
    }
    node_at(forest, cut.copy)->self = wanted - taken;
    node_at(forest, cut.original)->self -= wanted - taken;
}

/* Returns a new tree with exactly that many of a tree's samples. */
static uint32_t cut_off(struct spanning_forest *forest, uint32_t tree, uint64_t amount)
{
    uint32_t piece = start_cut(forest, tree, amount);

    while (forest->cuts.count)
        finish_cut(forest, forest->cuts.items[--forest->cuts.count]);
    return piece;
}

static bool is_inner(const struct spanning_forest *forest, uint32_t arc)
{
    const struct edge *edge = &forest->input->arcs[arc];
    return forest->graph.components[edge->from] == forest->graph.components[edge->to];
}

/* Hangs a cycle's members under its head, breadth first. Its other arcs become bare leaves. */
static void join_members(struct spanning_forest *forest, uint32_t head)
{
    id_list *queue = &forest->queue;

    queue->count = 0;
    vector_push(queue, head);
    forest->members[head].is_placed = true;
    for (size_t i = 0; i < queue->count; i++) {
        uint32_t caller = queue->items[i];
        grouped_each(arc, &forest->graph.outgoing, caller) {
            uint32_t callee = forest->input->arcs[*arc].to;
            struct cycle_member *member = &forest->members[callee];
            if (!is_inner(forest, *arc))
                continue;

            uint32_t node = member->is_placed ? add_node(forest, callee, 0) : member->node;
            node_at(forest, node)->calls = forest->input->calls[*arc];
            adopt(forest, forest->members[caller].node, node);
            if (!member->is_placed)
                vector_push(queue, callee);
            member->is_placed = true;
        }
    }

    while (queue->count) {
        struct node *node = node_at(forest, forest->members[queue->items[--queue->count]].node);
        node->total = node->self;
        for (uint32_t child = node->first_child; child;
             child = node_at(forest, child)->next_sibling)
            node->total += node_at(forest, child)->total;
    }
}

static void find_ways_to_head(struct spanning_forest *forest, uint32_t head)
{
    id_list *queue = &forest->queue;

    vector_push(queue, head);
    for (size_t i = 0; i < queue->count; i++) {
        uint32_t callee = queue->items[i];
        grouped_each(arc, &forest->graph.incoming, callee) {
            uint32_t caller = forest->input->arcs[*arc].from;
            if (is_inner(forest, *arc) && caller != head && !forest->members[caller].towards_head) {
                forest->members[caller].towards_head = 1 + callee;
                vector_push(queue, caller);
            }
        }
    }
}

/* A call that enters a cycle elsewhere than at its head reaches its piece along real arcs. */
static void give_piece(struct spanning_forest *forest, uint32_t arc, uint32_t head, uint64_t amount,
                       bool is_last)
{
    const struct edge *edge = &forest->input->arcs[arc];
    uint32_t tree = forest->members[head].node;
    uint32_t caller = forest->members[edge->from].node;
    uint32_t parent = caller;
    bool is_bare = !amount && !is_last;

    for (uint32_t function = edge->to; function != head && !is_bare;
         function = forest->members[function].towards_head - 1) {
        uint32_t step = add_node(forest, function, amount);
        adopt(forest, parent, step);
        parent = step;
    }
    adopt(forest, parent,
          is_last   ? tree
          : is_bare ? add_node(forest, edge->to, 0)
                    : cut_off(forest, tree, amount));
    node_at(forest, node_at(forest, caller)->first_child)->calls = forest->input->calls[arc];
}

/* The heaviest arc picks the head, and keeps the original tree with what has no samples. */
static void share_component(struct spanning_forest *forest, uint32_t component)
{
    const struct weighted_graph *input = forest->input;
    const struct graph *graph = &forest->graph;
    const uint32_t *busiest = NULL;
    uint64_t weights = 0;

    grouped_each(function, &graph->members, component) {
        grouped_each(arc, &graph->incoming, *function) {
            weights += is_inner(forest, *arc) ? 0 : input->weights[*arc];
            if (!is_inner(forest, *arc) &&
                (!busiest || input->weights[*arc] > input->weights[*busiest]))
                busiest = arc;
        }
    }

    uint32_t head =
        busiest ? input->arcs[*busiest].to : graph->members.items[graph->members.starts[component]];
    uint32_t tree = forest->members[head].node;
    join_members(forest, head);
    if (!busiest) {
        adopt(forest, NONE, tree);
        return;
    }

    uint64_t total = node_at(forest, tree)->total;
    uint64_t passed = 0;
    find_ways_to_head(forest, head);
    grouped_each(function, &graph->members, component) {
        grouped_each(arc, &graph->incoming, *function) {
            if (arc == busiest || is_inner(forest, *arc) || forest->nodes.count > MOST_NODES)
                continue;

            uint64_t given = total - node_at(forest, tree)->total;
            passed += input->weights[*arc];
            give_piece(forest, *arc, head, MAX(part_of(total, passed, weights), given) - given,
                       false);
        }
    }
    give_piece(forest, *busiest, head, node_at(forest, tree)->total, true);
}

static void visit_paths(const struct spanning_forest *forest, struct path_visitor *visitor)
{
    AUTO_FREE id_list path = {0};

    for (uint32_t next = node_at(forest, NONE)->first_child; next || path.count;) {
        const struct node *node = node_at(forest, next ? next : path.items[--path.count]);
        if (next) {
            visitor->enter(visitor, node->function, node->calls, node->self);
            vector_push(&path, next);
            next = node->first_child;
        } else {
            visitor->leave(visitor, node->function);
            next = node->next_sibling;
        }
    }
}

bool share_out(const struct weighted_graph *input, struct path_visitor *visitor,
               struct error *error)
{
    struct spanning_forest forest = {.input = input};
    uint64_t total = 0;

    graph_build(&forest.graph, input->function_count, input->arcs, input->arc_count);
    forest.members = memory_zeroed(input->function_count + 1, sizeof(*forest.members));
    add_node(&forest, 0, 0);
    for (uint32_t function = 0; function < input->function_count; function++) {
        forest.members[function].node = add_node(&forest, function, 0);
        node_at(&forest, forest.members[function].node)->self = input->selves[function];
        total += input->selves[function];
    }

    forest.finest = total / FINEST_SHARE;
    for (uint32_t component = 0; component < forest.graph.component_count; component++)
        share_component(&forest, component);

    bool ok = forest.nodes.count <= MOST_NODES ||
              error_set(error, ERROR_LIMIT, "its call graph makes more than %s call paths",
                        units_count(MOST_NODES).text);
    if (ok)
        visit_paths(&forest, visitor);

    graph_free(&forest.graph);
    vector_free(&forest.nodes);
    vector_free(&forest.cuts);
    vector_free(&forest.queue);
    free(forest.members);
    return ok;
}
