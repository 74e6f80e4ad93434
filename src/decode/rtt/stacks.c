#include "decode/rtt/stacks.h"

struct batcher *rtt_stacks_output(struct rtt_stacks *stacks, uint32_t track)
{
    if (stacks->output.track != track) {
        batcher_flush(&stacks->output);
        stacks->output.track = track;
    }
    return &stacks->output;
}

static void emit(struct rtt_stacks *stacks, struct rtt_thread *thread, unsigned kind, uint32_t id,
                 uint64_t time)
{
    batcher_add(rtt_stacks_output(stacks, thread->track), kind, id, time);
    thread->time = time;
}

static bool is_showing(const struct rtt_stacks *stacks)
{
    return !stacks->is_paused && !stacks->is_in_gap && stacks->running->track != NO_TRACK;
}

/* Takes frames off a thread's track, down to a depth. The pops come later. */
static void withdraw(struct rtt_thread *thread, struct rtt_stack *stack, size_t depth)
{
    while (stack->shown > depth)
        thread->owed_pops += stack->frames.items[--stack->shown] != RTT_HIDDEN;
}

static void pay_pops(struct rtt_stacks *stacks, struct rtt_thread *thread)
{
    for (; thread->owed_pops; thread->owed_pops--)
        emit(stacks, thread, EVENT_POP, 0, thread->time);
}

static void push_unshown(struct rtt_stacks *stacks, struct rtt_stack *stack)
{
    while (stack->shown < stack->frames.count) {
        uint32_t function = stack->frames.items[stack->shown++];
        if (function != RTT_HIDDEN)
            emit(stacks, stacks->running, EVENT_PUSH, function, stacks->running->time);
    }
}

/* Brings the running thread's track up to date. Returns false if it is to have no events. */
static bool show(struct rtt_stacks *stacks, uint64_t time)
{
    struct rtt_thread *thread = stacks->running;
    if (!is_showing(stacks))
        return false;

    if (!thread->has_begun)
        emit(stacks, thread, EVENT_TICK, 0, time);
    thread->has_begun = true;
    pay_pops(stacks, thread);
    push_unshown(stacks, &thread->stack);
    push_unshown(stacks, &stacks->handlers);
    return true;
}

static void skip(struct rtt_stacks *stacks, enum skip_reason reason, uint64_t time)
{
    if (stacks->running->has_begun && time > stacks->running->time)
        emit(stacks, stacks->running, EVENT_SKIP, reason, time);
}

void rtt_stacks_advance(struct rtt_stacks *stacks, uint64_t time)
{
    if (!show(stacks, time))
        skip(stacks, stacks->is_paused ? SKIP_PAUSE : SKIP_GAP, time);
    else if (time > stacks->running->time)
        emit(stacks, stacks->running, EVENT_TICK, 0, time);
}

static void cut(struct rtt_thread *thread, struct rtt_stack *stack, uint64_t count)
{
    size_t of_excess = MIN(count, stack->excess);
    size_t depth = stack->frames.count - MIN(count - of_excess, stack->frames.count);

    stack->excess -= of_excess;
    withdraw(thread, stack, depth);
    stack->frames.count = depth;
}

static bool grow(struct rtt_stack *stack, uint32_t function)
{
    if (stack->frames.count == RTT_DEEPEST_STACK) {
        stack->excess++;
        return false;
    }
    vector_push(&stack->frames, function);
    return true;
}

void rtt_stacks_enter(struct rtt_stacks *stacks, uint32_t function, bool is_handler, uint64_t time)
{
    struct rtt_thread *thread = stacks->running;
    struct rtt_stack *stack = is_handler ? &stacks->handlers : &thread->stack;

    /* A handler that starts a task may never return. */
    if (!is_handler)
        cut(thread, &stacks->handlers, UINT64_MAX);

    bool shows = show(stacks, time);
    if (!grow(stack, function) || !shows)
        return;

    stack->shown++;
    if (function == RTT_HIDDEN)
        emit(stacks, thread, EVENT_TICK, 1, time);
    else
        emit(stacks, thread, EVENT_ENTER, function, time);
}

void rtt_stacks_leave(struct rtt_stacks *stacks, uint64_t time)
{
    struct rtt_thread *thread = stacks->running;
    bool shows = show(stacks, time);

    cut(thread, stacks->handlers.frames.count ? &stacks->handlers : &thread->stack, 1);
    if (!shows)
        return;

    if (thread->owed_pops)
        emit(stacks, thread, EVENT_LEAVE, 0, time);
    else
        emit(stacks, thread, EVENT_TICK, 1, time);
    thread->owed_pops = 0;
}

void rtt_stacks_mark(struct rtt_stacks *stacks, const char *text, uint64_t time)
{
    struct rtt_thread *thread = stacks->running;
    if (stacks->is_paused || thread->track == NO_TRACK)
        return;

    rtt_stacks_advance(stacks, time);
    batcher_add_detailed(rtt_stacks_output(stacks, thread->track), EVENT_MARK, 0, time,
                         &(struct detail){DETAIL_TEXT, .text = text});
    thread->time = time;
    thread->has_begun = true;
}

void rtt_stacks_switch(struct rtt_stacks *stacks, struct rtt_thread *thread, uint64_t time)
{
    rtt_stacks_advance(stacks, time);
    withdraw(stacks->running, &stacks->handlers, 0);
    pay_pops(stacks, stacks->running);

    stacks->running = thread;
    skip(stacks, SKIP_SWITCHED_OUT, time);
    show(stacks, time);
}

void rtt_stacks_mend(struct rtt_stacks *stacks, struct rtt_thread *thread, uint64_t returned,
                     uint64_t entered, uint32_t unknown)
{
    struct rtt_stack *stack = thread ? &thread->stack : &stacks->handlers;

    withdraw(stacks->running, &stacks->handlers, 0);
    cut(thread ? thread : stacks->running, stack, returned);

    /* One frame stands for all that have no name. */
    for (uint64_t i = 0; i < MIN(entered, RTT_DEEPEST_STACK); i++)
        grow(stack, i ? RTT_HIDDEN : unknown);
}

void rtt_stacks_clear(struct rtt_stacks *stacks, struct rtt_thread *thread)
{
    if (thread == stacks->running)
        withdraw(thread, &stacks->handlers, 0);
    cut(thread, &thread->stack, UINT64_MAX);
    pay_pops(stacks, thread);
    vector_free(&thread->stack.frames);
}
