/*
 * How a call tree takes tracks of states. A wait's time goes to a frame of WAIT_MODULE on top of
 * its stack, which takes the place of its system call: "futex [blocked]", or only "[ready]".
 */
#ifndef ANALYSIS_TREE_STATE_TREE_H
#define ANALYSIS_TREE_STATE_TREE_H

#include "analysis/tree/tree.h"

struct state_tree {
    /* Running time goes to "[running]" at the root, unless one of these is set. */
    bool omits_running;
    const struct track_type *sampled; /* it goes to the stacks of these samples */

    uint64_t running;
    VECTOR(uint64_t) weights; /* by node, of samples that do not count time */
    VECTOR(struct state_cursor) cursors;
    struct map markers; /* from a state and 1 + a system call, or 0, to 1 + a function */
};

void state_tree_take(struct tree *tree, const struct batch *batch);

/* After the last batch. Shares the running time out among samples that do not count time. */
void state_tree_finish(struct tree *tree);

void state_tree_free(struct state_tree *states);

#endif
