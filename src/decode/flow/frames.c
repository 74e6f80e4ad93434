#include "decode/flow/frames.h"

size_t flow_stack_find_holder(const flow_stack *stack, size_t depth, struct flow_landing landing)
{
    for (size_t i = depth; i-- > depth - MIN(depth, FLOW_DEEPEST_SEARCH);) {
        if (flow_frame_holds(stack->items[i], landing))
            return i;
    }
    return FLOW_NO_FRAME;
}

size_t flow_stack_find_callee(const flow_stack *stack, uint64_t return_address)
{
    for (size_t i = stack->count; i-- > stack->count - MIN(stack->count, FLOW_DEEPEST_SEARCH);) {
        if (stack->items[i].return_address == return_address)
            return i;
    }
    return FLOW_NO_FRAME;
}

void flow_returns_ahead(struct flow_returns *returns, const struct flow_move *next,
                        const struct flow_move *end)
{
    size_t calls = 0;

    for (returns->count = 0; next < end && returns->count < FLOW_MOST_RETURNS_AHEAD; next++) {
        if (next->kind == FLOW_MOVE_CALL || next->kind == FLOW_MOVE_LOCAL_CALL)
            calls++;
        else if (next->kind == FLOW_MOVE_RETURN && calls)
            calls--;
        else if (next->kind == FLOW_MOVE_RETURN)
            returns->targets[returns->count++] = next->to;
        else if (next->kind != FLOW_MOVE_JUMP && next->kind != FLOW_MOVE_BLOCK &&
                 next->kind != FLOW_MOVE_MARK)
            return;
    }
}

bool flow_returns_fit(const struct flow_returns *returns, const flow_stack *stack, size_t depth)
{
    for (size_t i = 0; i < returns->count; i++) {
        depth = flow_stack_below_parts(stack, depth);
        uint64_t expected = depth ? stack->items[--depth].return_address : 0;

        /* A fiber's first function, like a signal handler, returns to the start of a trampoline. */
        if (!expected || stack->items[depth].traits & FRAME_TRAP)
            return true;
        if (expected != returns->targets[i]->address)
            return false;
    }
    return true;
}
