/*
 * Callees are dealt with before their callers. Each has a tree of all that it stands for, which is
 * cut into a piece for each caller. Mutually recursive functions have one tree between them.
 */
#include "decode/gmon/share_out.h"

#include "base/units.h"
#include "model/batcher.h"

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
    const struct credits *credits;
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
    const struct edge *edge = &forest->credits->arcs.items[arc];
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
            uint32_t callee = forest->credits->arcs.items[*arc].to;
            struct cycle_member *member = &forest->members[callee];
            if (!is_inner(forest, *arc))
                continue;

            uint32_t node = member->is_placed ? add_node(forest, callee, 0) : member->node;
            node_at(forest, node)->calls = forest->credits->calls.items[*arc];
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
            uint32_t caller = forest->credits->arcs.items[*arc].from;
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
    const struct edge *edge = &forest->credits->arcs.items[arc];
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
    node_at(forest, node_at(forest, caller)->first_child)->calls =
        forest->credits->calls.items[arc];
}

/* The arc with most calls picks the head, and keeps the original tree with what has no samples. */
static void share_component(struct spanning_forest *forest, uint32_t component)
{
    const struct credits *credits = forest->credits;
    const struct graph *graph = &forest->graph;
    const uint32_t *busiest = NULL;
    uint64_t calls = 0;

    grouped_each(function, &graph->members, component) {
        grouped_each(arc, &graph->incoming, *function) {
            calls += is_inner(forest, *arc) ? 0 : credits->calls.items[*arc];
            if (!is_inner(forest, *arc) &&
                (!busiest || credits->calls.items[*arc] > credits->calls.items[*busiest]))
                busiest = arc;
        }
    }

    uint32_t head = busiest ? credits->arcs.items[*busiest].to
                            : graph->members.items[graph->members.starts[component]];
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
            passed += credits->calls.items[*arc];
            give_piece(forest, *arc, head, MAX(part_of(total, passed, calls), given) - given,
                       false);
        }
    }
    give_piece(forest, *busiest, head, node_at(forest, tree)->total, true);
}

/* How far each function's credits have been handed out. */
struct cursor {
    size_t index;
    uint64_t used;
};

static void put_figures(const struct spanning_forest *forest, const struct node *node,
                        struct cursor *cursor, struct batcher *output)
{
    batcher_add(output, EVENT_PUSH, node->function, 0);
    if (node->calls)
        batcher_add_detailed(output, EVENT_SUMMARY, 0, 0,
                             &(struct detail){DETAIL_SUMMARY, &node->calls, SUMMARY_CALLS + 1});

    for (uint64_t left = node->self; left;) {
        const struct credit *credit = &forest->credits->samples.items[cursor->index];
        uint64_t count = MIN(left, credit->count - cursor->used);
        uint64_t values[SAMPLE_VALUES] = {
            [SAMPLE_COUNT] = count,
            [SAMPLE_WEIGHT] = credit->rate ? count * SECOND / credit->rate : count,
            [SAMPLE_SPAN] = credit->span,
            [SAMPLE_SHARED] = credit->is_shared,
        };
        batcher_add_detailed(output, EVENT_SAMPLE, credit->offset, 0,
                             &(struct detail){DETAIL_SAMPLE, values, SAMPLE_VALUES});

        left -= count;
        cursor->used += count;
        if (cursor->used == credit->count)
            *cursor = (struct cursor){cursor->index + 1, 0};
    }
}

static bool deliver(struct spanning_forest *forest, uint32_t thread, struct sink *sink,
                    struct error *error)
{
    AUTO_FREE struct cursor *cursors =
        memory_zeroed(forest->graph.vertex_count + 1, sizeof(*cursors));
    AUTO_FREE struct batcher *output = memory_new(struct batcher);
    AUTO_FREE id_list path = {0};

    for (size_t i = forest->credits->samples.count; i-- > 0;)
        cursors[forest->credits->samples.items[i].function].index = i;

    batcher_begin(output, sink, thread, 0);
    for (uint32_t next = node_at(forest, NONE)->first_child; next || path.count;) {
        if (next) {
            const struct node *node = node_at(forest, next);
            put_figures(forest, node, &cursors[node->function], output);
            vector_push(&path, next);
            next = node->first_child;
        } else {
            batcher_add(output, EVENT_POP, 0, 0);
            next = node_at(forest, path.items[--path.count])->next_sibling;
        }
    }

    return batcher_finish(output, true, error);
}

bool share_out(const struct credits *credits, size_t function_count, uint32_t thread,
               struct sink *sink, struct error *error)
{
    struct spanning_forest forest = {.credits = credits};
    uint64_t samples = 0;

    graph_build(&forest.graph, function_count, credits->arcs.items, credits->arcs.count);
    forest.members = memory_zeroed(function_count + 1, sizeof(*forest.members));
    add_node(&forest, 0, 0);
    for (uint32_t function = 0; function < function_count; function++)
        forest.members[function].node = add_node(&forest, function, 0);
    vector_each(credit, &credits->samples) {
        node_at(&forest, forest.members[credit->function].node)->self += credit->count;
        samples += credit->count;
    }

    forest.finest = samples / FINEST_SHARE;
    for (uint32_t component = 0; component < forest.graph.component_count; component++)
        share_component(&forest, component);
    bool ok = forest.nodes.count <= MOST_NODES
                  ? deliver(&forest, thread, sink, error)
                  : error_set(error, ERROR_LIMIT, "its call graph makes more than %s call paths",
                              units_count(MOST_NODES).text);

    graph_free(&forest.graph);
    vector_free(&forest.nodes);
    vector_free(&forest.cuts);
    vector_free(&forest.queue);
    free(forest.members);
    return ok;
}
