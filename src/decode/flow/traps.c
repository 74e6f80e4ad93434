/*
 * Exceptions that a source infers. A handler's frame holds the block that ran before it, since only
 * the block after the handler shows where that one's branch went. If that block is none that it
 * could lead to, the handler has switched tasks.
 */
#include "decode/flow/call_stack_steps.h"
#include "decode/flow/transitions.h"

#define MOST_SUSPENDED 256

/* How well a block suits a task as the one that it goes on with. */
enum task_fit {
    TASK_FITS_NOT,
    TASK_FITS_LOOSELY, /* its last branch was indirect */
    TASK_FITS_HERE,    /* but the returns that follow are not its own */
    TASK_FITS,
};

static void enter_handler(struct call_stacks *stacks, const struct flow_block *interrupted,
                          const struct flow_block *to)
{
    stacks->source.begin_trap(stacks->source.context, depth_of(stacks), to, stacks->state->time);
    push(stacks, EVENT_ENTER, NULL, to,
         (struct flow_frame){.interrupted = interrupted, .traits = FRAME_FAR | FRAME_TRAP});
}

static size_t find_trap(const flow_stack *frames)
{
    for (size_t i = frames->count; i-- > frames->count - MIN(frames->count, FLOW_DEEPEST_SEARCH);) {
        if (frames->items[i].traits & FRAME_TRAP)
            return i;
    }
    return FLOW_NO_FRAME;
}

/* Returns the block that it interrupted, or null if no handler was running. */
static const struct flow_block *leave_handler(struct call_stacks *stacks)
{
    size_t index = find_trap(&stacks->state->frames);
    bool is_found = index != FLOW_NO_FRAME;

    stacks->source.end_traps(stacks->source.context, is_found ? index : 0, is_found,
                             stacks->state->time);
    if (!is_found)
        return NULL;

    const struct flow_block *interrupted = stacks->state->frames.items[index].interrupted;
    pop_to(stacks, index + 1, EVENT_UNWIND);
    pop(stacks, EVENT_LEAVE);
    return interrupted;
}

static enum task_fit judge_task(const struct suspended_task *task, const struct flow_block *to,
                                const struct flow_returns *returns)
{
    const struct flow_block *from = task->interrupted;
    size_t depth = flow_stack_below_parts(&task->frames, task->frames.count);
    enum flow_move_kind kind = flow_is_retry(from, to) ? FLOW_MOVE_NONE : flow_transition(from, to);
    bool is_indirect =
        from->ending == FLOW_ENDS_IN_INDIRECT_CALL || from->ending == FLOW_ENDS_IN_INDIRECT_JUMP;

    if (kind == FLOW_MOVE_TRAP)
        return TASK_FITS_NOT;
    if (kind == FLOW_MOVE_RESUME)
        return TASK_FITS_LOOSELY;
    if (is_indirect && to->address != flow_block_end(from))
        return to->is_entry || !to->routine->is_named || kind == FLOW_MOVE_NONE ? TASK_FITS_LOOSELY
                                                                                : TASK_FITS_NOT;

    if (kind == FLOW_MOVE_RETURN) {
        const struct flow_frame *top = depth ? &task->frames.items[--depth] : NULL;
        if (top && vector_last(&task->frames)->return_address == to->address)
            return TASK_FITS;
        if (!top || !top->return_address || top->traits & (FRAME_TRAP | FRAME_LOADS_STACK))
            return TASK_FITS_LOOSELY;
        return TASK_FITS_NOT;
    }
    return kind == FLOW_MOVE_CALL || flow_returns_fit(returns, &task->frames, depth)
               ? TASK_FITS
               : TASK_FITS_HERE;
}

static bool is_same_stack(const flow_stack *a, const flow_stack *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (a->items[i].function != b->items[i].function)
            return false;
    }
    return a->count == b->count;
}

/* The one that suits best, or null. Among equals, `running` comes first, and then the oldest. */
static struct suspended_task *
choose_task(struct call_stacks *stacks, struct suspended_task *running, const struct flow_block *to)
{
    struct flow_returns returns;
    flow_returns_ahead(&returns, stacks->ahead,
                       stacks->suspended.count ? stacks->end : stacks->ahead);

    enum task_fit best = running->interrupted ? judge_task(running, to, &returns) : TASK_FITS_NOT;
    struct suspended_task *chosen = best ? running : NULL;
    bool is_guess = false;

    vector_each(task, &stacks->suspended) {
        enum task_fit fit = judge_task(task, to, &returns);
        if (fit > best) {
            best = fit;
            chosen = task;
            is_guess = false;
        } else if (fit && fit == best) {
            is_guess = is_guess || !is_same_stack(&task->frames, &chosen->frames);
        }
    }
    stacks->has_guessed_task |= is_guess;
    return chosen;
}

/* Keeps a copy. */
static void suspend(struct call_stacks *stacks, const struct suspended_task *original)
{
    struct suspended_task task = {.interrupted = original->interrupted};

    if (stacks->suspended.count == MOST_SUSPENDED) {
        vector_free(&stacks->suspended.items[0].frames);
        vector_remove(&stacks->suspended, 0);
    }
    vector_each(frame, &original->frames)
        vector_push(&task.frames, *frame);
    vector_push(&stacks->suspended, task);
}

/*
 * A kernel may drop a thread's stack, and go on from a continuation. That leaves the task below its
 * handler among the fibers. Suspends the latest of those that fits, if any does.
 */
static bool recover_task(struct call_stacks *stacks, const struct flow_block *to)
{
    struct fibers *fibers = stacks->fibers;
    struct flow_returns none = {.count = 0};

    for (size_t i = fibers->parked.count; i--;) {
        const flow_stack *parked = &fibers->parked.items[i].stack;
        size_t index = find_trap(parked);
        if (index == FLOW_NO_FRAME)
            continue;

        struct suspended_task task = {{parked->items, index}, parked->items[index].interrupted};
        if (judge_task(&task, to, &none) == TASK_FITS) {
            suspend(stacks, &task);
            fibers_drop(fibers, i);
            return true;
        }
    }
    return false;
}

/* Lets the branch before the exception take effect. */
static void go_on(struct call_stacks *stacks, const struct flow_block *from,
                  const struct flow_block *to)
{
    struct flow_move move = {.kind = (uint8_t)flow_transition(from, to), .from = from, .to = to};

    /* What was taken for an exception was a call of its handler, through a pointer. */
    bool was_call =
        from->ending == FLOW_ENDS_IN_INDIRECT_CALL && to->address == flow_block_end(from);

    if (move.kind != FLOW_MOVE_NONE && !was_call && !flow_is_retry(from, to))
        call_stack_take_move(stacks, &move);
}

/* Where the source knows the tasks, nothing is guessed. Returns the block to go on after, or null.
 */
static const struct flow_block *change_task(struct call_stacks *stacks,
                                            const struct flow_block *interrupted)
{
    if (!stacks->source.resume_task || find_trap(&stacks->state->frames) != FLOW_NO_FRAME)
        return interrupted;

    uint32_t track = stacks->source.resume_task(stacks->source.context, stacks->state->time);
    if (track == stacks->batcher.track)
        return interrupted;

    struct suspended_task *old = vector_reach(&stacks->by_track, stacks->batcher.track);
    old->interrupted = interrupted;
    old->frames.count = 0;
    vector_each(frame, &stacks->state->frames)
        vector_push(&old->frames, *frame);

    struct suspended_task next = *vector_reach(&stacks->by_track, track);
    stacks->by_track.items[track] = (struct suspended_task){0};
    call_stacks_move(stacks, track);
    switches_replace_stack(stacks, next.frames);
    return next.interrupted;
}

static void resume(struct call_stacks *stacks, const struct flow_move *move)
{
    const struct flow_block *to = move->to;
    const struct flow_block *interrupted = change_task(stacks, leave_handler(stacks));
    struct suspended_task running = {stacks->state->frames, interrupted};
    struct suspended_task *chosen = choose_task(stacks, &running, to);

    if (!chosen && recover_task(stacks, to))
        chosen = vector_last(&stacks->suspended);
    if (chosen == &running &&
        !(to->traits & BLOCK_IS_VECTOR && interrupted->ending == FLOW_ENDS_IN_FAR_RETURN)) {
        go_on(stacks, interrupted, to);
        return;
    }
    if (chosen == &running || (!chosen && to->traits & BLOCK_IS_VECTOR)) {
        enter_handler(stacks, interrupted ? interrupted : move->from, to);
        return;
    }

    /* A handler may send the code elsewhere in its function, to recover from a fault. */
    if (!chosen && !to->is_entry && is_in_top(stacks, to))
        return;

    struct suspended_task next = chosen ? *chosen : (struct suspended_task){0};
    if (chosen)
        vector_remove(&stacks->suspended, (size_t)(chosen - stacks->suspended.items));
    if (interrupted)
        suspend(stacks, &running);

    switches_replace_stack(stacks, next.frames);
    if (chosen)
        go_on(stacks, next.interrupted, to);
    else
        push(stacks, to->is_entry ? EVENT_ENTER : EVENT_PUSH, NULL, to, (struct flow_frame){0});
}

static void return_to_trampoline(struct call_stacks *stacks, const struct flow_block *to)
{
    pop_parts(stacks);

    struct flow_frame frame = top_of(stacks);
    frame.traits = FRAME_FAR | FRAME_TRAP | FRAME_TRAMPOLINE;
    pop(stacks, EVENT_LEAVE);
    push(stacks, EVENT_ENTER, NULL, to, frame);
}

/* A handler that has not been seen before may start just after a return. */
static bool is_trap_after_return(struct call_stacks *stacks, const struct flow_move *move)
{
    const struct flow_frame *running = running_frame(stacks);

    return move->to->traits & BLOCK_MAY_BE_VECTOR && !(move->from->traits & BLOCK_FORGES_RETURN) &&
           running && running->return_address && !(running->traits & FRAME_LOADS_STACK) &&
           flow_stack_find_callee(&stacks->state->frames, move->to->address) == FLOW_NO_FRAME;
}

bool traps_take(struct call_stacks *stacks, const struct flow_move *move)
{
    const flow_stack *frames = &stacks->state->frames;
    size_t depth = flow_stack_below_parts(frames, frames->count);
    uint32_t traits = depth ? frames->items[depth - 1].traits : 0;
    enum flow_traps traps = stacks->source.traps;

    switch (move->kind) {
    case FLOW_MOVE_RESUME:
        resume(stacks, move);
        return true;
    case FLOW_MOVE_TRAP: {
        bool is_chained = traps == FLOW_TRAPS_RETURN && traits & FRAME_TRAP &&
                          move->from->ending == FLOW_ENDS_IN_RETURN &&
                          !(move->from->traits & BLOCK_IS_CONDITIONAL);
        if (is_chained ||
            (traits & FRAME_TRAMPOLINE && move->from->ending == FLOW_ENDS_IN_FAR_CALL))
            resume(stacks, move);
        else
            enter_handler(stacks, move->from, move->to);
        return true;
    }
    case FLOW_MOVE_JUMP:
    case FLOW_MOVE_RETURN:
        break;
    default:
        return false;
    }

    /* Code may return through any register. */
    bool is_return = move->kind == FLOW_MOVE_RETURN;
    if (!is_return && move->from->ending != FLOW_ENDS_IN_INDIRECT_JUMP)
        return false;

    if (depth_of(stacks) && top_of(stacks).return_address == move->to->address &&
        !(traits & FRAME_LOADS_STACK))
        pop(stacks, EVENT_LEAVE);
    else if (traits & FRAME_TRAP && traps == FLOW_TRAPS_RETURN && (is_return || move->to->offset))
        resume(stacks, move);
    else if (traits & FRAME_TRAP && traps == FLOW_TRAPS_SIGNALS && is_return)
        return_to_trampoline(stacks, move->to);
    else if (is_return && is_trap_after_return(stacks, move))
        enter_handler(stacks, move->from, move->to);
    else
        return false;
    return true;
}
