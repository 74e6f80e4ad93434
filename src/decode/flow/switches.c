/* The moves after which a thread goes on with other frames than it had. */
#include "decode/flow/call_stack_steps.h"

void switches_replace_stack(struct call_stacks *stacks, flow_stack stack)
{
    stacks->state->switches++;
    pop_to(stacks, 0, EVENT_POP);
    vector_each(frame, &stack) {
        vector_push(&stacks->state->frames, *frame);
        add(stacks, EVENT_PUSH, frame->function, NULL);
    }
    vector_free(&stack);
}

static void park(struct call_stacks *stacks, size_t base)
{
    stacks->state->switches++;
    fibers_park(stacks->fibers, &stacks->state->frames, base);
    pop_to(stacks, base, EVENT_POP);
}

static bool resume_fiber(struct call_stacks *stacks, enum flow_fiber_match match,
                         const struct flow_block *to, const struct flow_returns *returns)
{
    flow_stack stack;
    if (!fibers_take(stacks->fibers, match, landing_at(stacks, to), returns, &stack))
        return false;

    park(stacks, 0);
    switches_replace_stack(stacks, stack);
    if (match == FLOW_FIBER_RETURNS_THERE)
        pop(stacks, EVENT_LEAVE);
    land(stacks, to, EVENT_UNWIND);
    return true;
}

/* A fiber that was begun by a call lies on top of the function that began it, until it yields. */
static bool yield_to_starter(struct call_stacks *stacks, size_t starter,
                             const struct flow_block *to)
{
    const flow_stack *frames = &stacks->state->frames;
    if (starter + 1 >= flow_stack_below_parts(frames, frames->count) ||
        !(frames->items[starter].traits & FRAME_LOADS_STACK))
        return false;

    park(stacks, starter + 1);
    pop(stacks, EVENT_LEAVE);
    land(stacks, to, EVENT_UNWIND);
    return true;
}

static void start_fiber(struct call_stacks *stacks, const struct flow_block *to, bool is_called)
{
    park(stacks, 0);
    push(stacks, is_called ? EVENT_ENTER : EVENT_PUSH, NULL, to, (struct flow_frame){0});
}

/* Loading the stack pointer is also what longjmp, an unwinder or a variable-length array does. */
bool switches_take(struct call_stacks *stacks, const struct flow_move *move)
{
    const struct flow_block *to = move->to;
    const flow_stack *frames = &stacks->state->frames;
    const struct flow_frame *running = running_frame(stacks);
    if (!running || !(running->traits & FRAME_LOADS_STACK) || to->routine->is_missing)
        return false;

    struct flow_returns returns;
    flow_returns_ahead(&returns, stacks->ahead,
                       stacks->fibers->parked.count ? stacks->end : stacks->ahead);
    if (resume_fiber(stacks, FLOW_FIBER_RETURNS_THERE, to, &returns))
        return true;

    size_t callee = flow_stack_find_callee(frames, to->address);
    bool is_return = move->kind == FLOW_MOVE_RETURN;
    if (callee != FLOW_NO_FRAME && !is_return && &frames->items[callee] == running) {
        pop_to(stacks, callee, EVENT_LEAVE);
        land(stacks, to, EVENT_UNWIND);
        return true;
    }
    if (callee != FLOW_NO_FRAME)
        return yield_to_starter(stacks, callee, to);

    /* After an epilogue, a jump is a tail call. With no symbols, it may as well be a longjmp. */
    bool is_epilogue = move->from->restores_stack;
    bool is_deliberate = is_return || running->traits & FRAME_SAVES_STACK;
    bool is_start = to->is_entry ? is_return || !is_epilogue
                                 : !to->routine->is_named && is_deliberate && !is_epilogue;
    if (is_start) {
        start_fiber(stacks, to, true);
        return true;
    }
    if (is_epilogue || !to->routine->is_named || to->routine->is_cold)
        return false;

    /* Fibers that are built on longjmp land in a function that every one of them is in. */
    size_t holder = find_frame(stacks, frames->count, to);
    if (holder != FLOW_NO_FRAME && flow_returns_fit(&returns, frames, holder + 1))
        return holder + 1 == frames->count;
    if (resume_fiber(stacks, FLOW_FIBER_HOLDS_IT, to, &returns))
        return true;
    if (holder == FLOW_NO_FRAME)
        start_fiber(stacks, to, false);
    return holder == FLOW_NO_FRAME;
}

void switches_correct(struct call_stacks *stacks, const struct flow_block *to)
{
    flow_stack stack;

    if (fibers_exchange(stacks->fibers, &stacks->state->frames, to->address, &stack))
        switches_replace_stack(stacks, stack);
}

/*
 * A task's tracing stops on its way to sleep, and starts on its way back, both deep in calls that
 * the scheduler made. The returns that follow tell which calls it is in now.
 */
void switches_wake(struct call_stacks *stacks, const struct flow_move *move)
{
    struct flow_returns returns;
    size_t known = 0;
    size_t holder = FLOW_NO_FRAME;

    flow_returns_ahead(&returns, stacks->ahead, stacks->end);
    if (is_in_top(stacks, move->to) &&
        flow_returns_fit(&returns, &stacks->state->frames, depth_of(stacks)))
        return;

    while (known < returns.count && returns.targets[known]->routine->is_named &&
           (holder = find_frame(stacks, depth_of(stacks), returns.targets[known])) == FLOW_NO_FRAME)
        known++;
    if (holder == FLOW_NO_FRAME)
        return;

    pop_to(stacks, holder + 1, EVENT_POP);
    for (size_t i = known + 1; i--;)
        push(stacks, EVENT_PUSH, NULL, i ? returns.targets[i - 1] : move->to,
             (struct flow_frame){.return_address = returns.targets[i]->address});
}
