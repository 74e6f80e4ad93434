/*
 * Samples, grouped by thread, stack and offset, for a reader that only adds them up. A stack then
 * has to be delivered once for its group, and not once for each sample.
 */
#ifndef DECODE_PERF_STACK_GROUPS_H
#define DECODE_PERF_STACK_GROUPS_H

#include "decode/perf/stack.h"

struct sampled_thread;

/* Successive samples of a group that had one period. */
struct period_run {
    uint64_t period;
    uint32_t count;
    uint32_t previous; /* 1 + the index of the group's run before this, or 0 */
};

struct stack_group {
    struct sampled_thread *thread;
    uint32_t start; /* in `functions` */
    uint32_t depth;
    uint32_t offset;
    struct period_run latest;
};

/* All zero is an empty one. */
struct stack_groups {
    VECTOR(struct stack_group) list; /* in the order of their first samples */
    VECTOR(struct period_run) runs;
    id_list functions;
    struct map indexes; /* from a hash to 1 + an index in `list` */
};

/* Adds a sample with the stack that was read last. Returns false once they should be emptied. */
bool stack_groups_add(struct stack_groups *groups, struct sampled_thread *thread,
                      const struct stack_reader *stack, uint64_t period);

/* Null after the group's first run. */
static inline const struct period_run *stack_groups_previous(const struct stack_groups *groups,
                                                             const struct period_run *run)
{
    return run->previous ? &groups->runs.items[run->previous - 1] : NULL;
}

/* Leaves them empty. */
void stack_groups_free(struct stack_groups *groups);

#endif
