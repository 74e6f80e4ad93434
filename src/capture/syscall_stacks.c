#include "capture/syscall_stacks.h"

struct waiting_stack {
    uint64_t time;
    size_t depth;
};

struct stack_queue {
    VECTOR(struct waiting_stack) stacks;
    id_list functions; /* of all of them, in a row */
    size_t next_stack;
    size_t next_function;
};

void syscall_stacks_add(struct syscall_stacks *stacks, uint32_t tid, uint64_t time,
                        const id_list *stack)
{
    struct stack_queue *queue = map_get_pointer(&stacks->threads, tid);
    if (!queue) {
        queue = memory_new(struct stack_queue);
        map_put(&stacks->threads, tid, (uintptr_t)queue);
    }

    if (queue->next_stack > queue->stacks.count / 2) {
        vector_drop_leading(&queue->stacks, queue->next_stack);
        vector_drop_leading(&queue->functions, queue->next_function);
        queue->next_stack = queue->next_function = 0;
    }

    vector_push(&queue->stacks, (struct waiting_stack){time, stack->count});
    vector_each(function, stack)
        vector_push(&queue->functions, *function);
}

void syscall_stacks_take(struct syscall_stacks *stacks, uint32_t tid, uint64_t previous,
                         uint64_t start, id_list *stack)
{
    struct stack_queue *queue = map_get_pointer(&stacks->threads, tid);

    stack->count = 0;
    while (queue && queue->next_stack < queue->stacks.count &&
           queue->stacks.items[queue->next_stack].time <= start) {
        struct waiting_stack next = queue->stacks.items[queue->next_stack++];

        stack->count = 0;
        for (size_t i = 0; next.time >= previous && i < next.depth; i++)
            vector_push(stack, queue->functions.items[queue->next_function + i]);
        queue->next_function += next.depth;
    }
    if (!stack->count)
        vector_push(stack, stacks->unknown);
}

static void free_queue(struct stack_queue *queue)
{
    vector_free(&queue->stacks);
    vector_free(&queue->functions);
    free(queue);
}

void syscall_stacks_forget(struct syscall_stacks *stacks, uint32_t tid)
{
    struct stack_queue *queue = map_get_pointer(&stacks->threads, tid);

    if (queue && queue->next_stack == queue->stacks.count) {
        map_remove(&stacks->threads, tid);
        free_queue(queue);
    }
}

void syscall_stacks_free(struct syscall_stacks *stacks)
{
    map_each(slot, &stacks->threads)
        free_queue((struct stack_queue *)(uintptr_t)slot->value);
    map_free(&stacks->threads);
}
