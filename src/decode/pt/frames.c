#include "decode/pt/frames.h"

size_t pt_stack_find_holder(const pt_stack *stack, size_t depth, struct pt_landing landing)
{
    for (size_t i = depth; i-- > depth - MIN(depth, PT_DEEPEST_SEARCH);) {
        if (pt_frame_holds(stack->items[i], landing))
            return i;
    }
    return PT_NO_FRAME;
}

size_t pt_stack_find_callee(const pt_stack *stack, uint64_t return_address)
{
    for (size_t i = stack->count; i-- > stack->count - MIN(stack->count, PT_DEEPEST_SEARCH);) {
        if (stack->items[i].return_address == return_address)
            return i;
    }
    return PT_NO_FRAME;
}

void pt_returns_ahead(struct pt_returns *returns, const struct pt_move *next,
                      const struct pt_move *end)
{
    size_t calls = 0;

    for (returns->count = 0; next < end && returns->count < PT_MOST_RETURNS_AHEAD; next++) {
        if (next->kind == PT_MOVE_CALL)
            calls++;
        else if (next->kind == PT_MOVE_RETURN && calls)
            calls--;
        else if (next->kind == PT_MOVE_RETURN)
            returns->targets[returns->count++] = next->to;
        else if (next->kind != PT_MOVE_JUMP && next->kind != PT_MOVE_BLOCK &&
                 next->kind != PT_MOVE_MARK)
            return;
    }
}

bool pt_returns_fit(const struct pt_returns *returns, const pt_stack *stack, size_t depth)
{
    for (size_t i = 0; i < returns->count; i++) {
        depth = pt_stack_below_parts(stack, depth);
        uint64_t expected = depth ? stack->items[--depth].return_address : 0;

        /* A fiber's first function, like a signal handler, returns to the start of a trampoline. */
        if (!expected)
            return true;
        if (expected != returns->targets[i]->address)
            return false;
    }
    return true;
}
