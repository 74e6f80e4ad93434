/* The call tree: a sink that keeps one node for each distinct call path. */
#ifndef ANALYSIS_TREE_TREE_H
#define ANALYSIS_TREE_TREE_H

#include "base/map.h"
#include "model/stream.h"

#define NO_NODE UINT32_MAX
#define MOST_CALL_PATHS (1U << 25)
#define TREE_GUESS_BITS 14

enum grouping {
    GROUP_NOTHING,
    GROUP_THREAD,
    GROUP_PROCESS,
    GROUP_TRACK,
};

/* As measured. One cache line, since folding visits nodes in no order. */
struct tree_node {
    uint32_t function;
    uint32_t parent; /* always an earlier node; NO_NODE for a root, which stands for no function */
    uint64_t self;   /* time; samples are counted apart */
    uint64_t overhead; /* the probes' cost in `self`, times COST_SCALE */
    uint64_t calls;
    uint64_t timed; /* calls whose start and end were both seen */
    uint64_t min;   /* of those, less the probes' cost unless the tree is raw */
    uint64_t max;
    uint64_t samples;
};

struct tree_group {
    uint32_t root;
    uint32_t track;  /* its first */
    uint32_t thread; /* that one's */
};

/* Of a node's samples, in the weight unit. */
struct tree_weights {
    uint64_t sum;
    double squares;
};

/* What the timed calls of an adaptive recording add to a node, whose time is from samples. */
struct tree_timing {
    uint64_t elapsed; /* these two are a struct path's total and clamped */
    uint64_t clamped;
    bool is_only_sampled; /* so its calls, if they are known at all, are on another node */
};

struct tree {
    struct sink sink;
    const struct catalog *catalog;
    const struct track_type *type; /* it ignores tracks of any other */
    enum grouping grouping;
    bool is_raw;

    VECTOR(struct tree_node) nodes;
    VECTOR(struct tree_group) groups;
    VECTOR(struct tree_weights) weights; /* by node; it may end before the nodes do */
    VECTOR(struct tree_timing) timings;  /* the same */

    struct map children;                    /* from parent << 32 | function to a node */
    uint32_t guesses[1 << TREE_GUESS_BITS]; /* nodes, by a hash of their path */
    uint32_t last_pushed;
    struct map roots;
    VECTOR(struct tree_cursor) cursors; /* by track */
    struct state_tree *states;          /* null unless its type is of states */
};

/* With `is_raw`, the probes' cost is left in. */
struct tree *tree_create(const struct catalog *catalog, const struct track_type *type,
                         enum grouping grouping, bool is_raw);

/* For building one tree out of others. They add the node if it is not there. */
uint32_t tree_reach_root(struct tree *tree, uint32_t track);
uint32_t tree_reach_child(struct tree *tree, uint32_t parent, uint32_t function);

/* NO_NODE if there is none. */
uint32_t tree_find_child(const struct tree *tree, uint32_t parent, uint32_t function);

/* These add another tree's node: its time and samples, or its calls and their extremes. */
void tree_add_self(struct tree *tree, uint32_t node, const struct tree *other, size_t others);
void tree_add_calls(struct tree *tree, uint32_t node, const struct tree_node *other);

/*
 * For a tree without samples: one with a single root, in which the groups' paths are added up.
 * Appends each node's place in it to the empty list.
 */
struct tree *tree_merge_groups(const struct tree *tree, id_list *places);

static inline struct tree_weights tree_weights_of(const struct tree *tree, size_t node)
{
    return node < tree->weights.count ? tree->weights.items[node] : (struct tree_weights){0};
}

static inline struct tree_timing tree_timing_of(const struct tree *tree, size_t node)
{
    return node < tree->timings.count ? tree->timings.items[node] : (struct tree_timing){0};
}

/* The sum of the squares of what a node's samples count for, in the figures' unit. */
double tree_squared_samples(const struct tree *tree, size_t node);

void tree_free(struct tree *tree);

#endif
