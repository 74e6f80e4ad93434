#include "views/export/stacks.h"

#include "base/units.h"

/* Each stack repeats its callers, so the output grows with the square of the depth. */
#define DEEPEST_STACK 2048

static void add_node(struct stack_walk *stacks, const struct walk *walk)
{
    const struct tree_node *node = walk_node(walk);

    stacks->self += walk_path(walk)->self;
    stacks->samples += node->samples;
    stacks->weight += tree_weights_of(walk->profile->tree, walk->node).sum;
}

static void absorb_callees(struct stack_walk *stacks)
{
    for (struct walk below = walk_start(stacks->job->profile, stacks->walk.node);
         walk_next(&below);) {
        if (!below.is_leaving)
            add_node(stacks, &below);
    }
    stacks->walk.is_leaving = true;
    diagnostics_warn(diagnostics_of(stacks->job->catalog), "export-depth-limit",
                     "frames deeper than {limit} count towards the one at that depth",
                     DEEPEST_STACK);
}

bool stack_walk_next(struct stack_walk *stacks)
{
    struct walk *walk = &stacks->walk;

    do {
        if (!walk_next(walk)) {
            vector_free(&stacks->functions);
            return false;
        }
    } while (walk->is_leaving);

    stacks->functions.count = walk->depth - 1;
    vector_push(&stacks->functions, walk_node(walk)->function);
    stacks->calls = walk_node(walk)->calls;
    stacks->self = stacks->samples = stacks->weight = 0;
    add_node(stacks, walk);
    if (walk->depth == DEEPEST_STACK && walk_path(walk)->first_child != NO_NODE)
        absorb_callees(stacks);
    return true;
}
