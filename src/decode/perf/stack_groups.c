#include "decode/perf/stack_groups.h"

/* Together these come to some 10 MB. */
#define MOST_GROUPS 50000
#define MOST_RUNS (1U << 17)
#define MOST_FRAMES (1U << 20)

/* So that a run's weight, which is a product, cannot overflow. */
#define LONGEST_SUMMED_PERIOD UINT32_MAX

static struct stack_group *find_group(struct stack_groups *groups, struct sampled_thread *thread,
                                      const struct stack_reader *stack)
{
    size_t size = stack->count * sizeof(*stack->functions);
    uint64_t key = (uintptr_t)thread ^ (uint64_t)stack->offset << 32;
    for (size_t i = 0; i < stack->count; i++)
        key = (key + stack->functions[i]) * UINT64_C(0xff51afd7ed558ccd);

    /* Another group may have the same key. */
    for (uint64_t index; (index = map_get(&groups->indexes, key)); key++) {
        struct stack_group *group = &groups->list.items[index - 1];
        if (group->thread == thread && group->offset == stack->offset &&
            group->depth == stack->count &&
            memcmp(groups->functions.items + group->start, stack->functions, size) == 0)
            return group;
    }

    struct stack_group group = {thread, (uint32_t)groups->functions.count, (uint32_t)stack->count,
                                stack->offset};
    vector_reserve(&groups->functions, stack->count);
    memcpy(groups->functions.items + group.start, stack->functions, size);
    groups->functions.count += stack->count;
    map_put(&groups->indexes, key, 1 + vector_push(&groups->list, group));
    return vector_last(&groups->list);
}

bool stack_groups_add(struct stack_groups *groups, struct sampled_thread *thread,
                      const struct stack_reader *stack, uint64_t period)
{
    struct period_run *run = &find_group(groups, thread, stack)->latest;

    if (run->count && (run->period != period || period > LONGEST_SUMMED_PERIOD)) {
        uint32_t previous = 1 + (uint32_t)vector_push(&groups->runs, *run);
        *run = (struct period_run){.previous = previous};
    }
    run->period = period;
    return ++run->count < UINT32_MAX && groups->list.count < MOST_GROUPS &&
           groups->runs.count < MOST_RUNS && groups->functions.count < MOST_FRAMES;
}

void stack_groups_free(struct stack_groups *groups)
{
    vector_free(&groups->list);
    vector_free(&groups->runs);
    vector_free(&groups->functions);
    map_free(&groups->indexes);
}
