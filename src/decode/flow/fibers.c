#include "decode/flow/fibers.h"

#include "model/stream.h"

/* Fibers that end leave their stacks behind, and each switch looks at all there are. */
#define MOST_PARKED 4096

static void append(flow_stack *stack, const flow_stack *from, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++)
        vector_push(stack, from->items[i]);
}

static bool are_equal(const flow_stack *left, const flow_stack *right)
{
    return left->count == right->count &&
           memcmp(left->items, right->items, left->count * sizeof(*left->items)) == 0;
}

static void remove_parked(struct fibers *fibers, size_t index)
{
    flow_stack *stack = &fibers->parked.items[index].stack;

    fibers->frames -= stack->count;
    vector_free(stack);
    vector_remove(&fibers->parked, index);
}

void fibers_drop(struct fibers *fibers, size_t index)
{
    if (!--fibers->parked.items[index].fibers)
        remove_parked(fibers, index);
}

void fibers_note_guesses(struct fibers *fibers, flow_stack *stack)
{
    vector_each(frame, stack) {
        fibers->has_guessed = fibers->has_guessed || frame->traits & FRAME_GUESSED;
        frame->traits &= ~(uint32_t)FRAME_GUESSED;
    }
}

/* Takes over the stack, which is not empty. */
static void add_fiber(struct fibers *fibers, flow_stack stack)
{
    fibers_note_guesses(fibers, &stack);
    vector_each(parked, &fibers->parked) {
        if (are_equal(&parked->stack, &stack)) {
            parked->fibers++;
            vector_free(&stack);
            return;
        }
    }

    vector_push(&fibers->parked, (struct flow_parked){stack, 1});
    fibers->frames += stack.count;
    while (fibers->parked.count > MOST_PARKED || fibers->frames > MOST_STACK_DEPTH) {
        remove_parked(fibers, 0);
        fibers->has_guessed = true;
    }
}

void fibers_park(struct fibers *fibers, const flow_stack *stack, size_t base)
{
    flow_stack copy = {0};

    append(&copy, stack, base, stack->count);
    if (copy.count)
        add_fiber(fibers, copy);
}

/* How many of the stack's frames there are up to the one that matches; 0 if none does. */
static size_t matching_depth(const flow_stack *stack, enum flow_fiber_match match,
                             struct flow_landing landing, const struct flow_returns *returns)
{
    if (match == FLOW_FIBER_HOLDS_IT) {
        size_t index = flow_stack_find_holder(stack, stack->count, landing);
        return index != FLOW_NO_FRAME && flow_returns_fit(returns, stack, index + 1) ? index + 1
                                                                                     : 0;
    }

    size_t depth = flow_stack_below_parts(stack, stack->count);
    bool returns_there = depth && stack->items[depth - 1].return_address == landing.block->address;
    return returns_there && flow_returns_fit(returns, stack, depth - 1) ? depth : 0;
}

/* Marks the frame whose return would tell the stack from its rival. */
static void mark_guess(flow_stack *stack, const flow_stack *rival, size_t rival_depth)
{
    for (size_t depth = stack->count; depth && rival_depth; depth--, rival_depth--) {
        struct flow_frame *own = &stack->items[depth - 1];
        const struct flow_frame *other = &rival->items[rival_depth - 1];
        if (own->return_address != other->return_address || own->function != other->function) {
            own->traits |= FRAME_GUESSED;
            return;
        }
    }
}

/* Most schedulers take turns, so of several the one that has waited longest is the likeliest. */
bool fibers_take(struct fibers *fibers, enum flow_fiber_match match, struct flow_landing landing,
                 const struct flow_returns *returns, flow_stack *stack)
{
    size_t chosen = 0;

    *stack = (flow_stack){0};
    for (size_t i = 0; i < fibers->parked.count; i++) {
        const flow_stack *parked = &fibers->parked.items[i].stack;
        size_t depth = matching_depth(parked, match, landing, returns);
        if (depth && stack->count) {
            mark_guess(stack, parked, depth);
        } else if (depth) {
            append(stack, parked, 0, depth);
            chosen = i;
        }
    }

    if (stack->count)
        fibers_drop(fibers, chosen);
    return stack->count;
}

bool fibers_exchange(struct fibers *fibers, const flow_stack *running, uint64_t return_address,
                     flow_stack *stack)
{
    for (size_t i = 0; running->count && i < fibers->parked.count; i++) {
        const flow_stack *parked = &fibers->parked.items[i].stack;
        size_t index = flow_stack_find_callee(parked, return_address);
        if (index == FLOW_NO_FRAME)
            continue;

        flow_stack other = {0};
        append(&other, running, 0, running->count);
        append(&other, parked, index + 1, parked->count);
        *stack = (flow_stack){0};
        append(stack, parked, 0, index + 1);

        fibers_drop(fibers, i);
        add_fiber(fibers, other);
        fibers->has_guessed = true;
        return true;
    }
    return false;
}

void fibers_clear(struct fibers *fibers)
{
    vector_each(parked, &fibers->parked)
        vector_free(&parked->stack);
    vector_free(&fibers->parked);
    fibers->frames = 0;
}
