/*
 * Private to call_stack.c, which follows calls and returns, switches.c, which follows changes of
 * stack, and traps.c: their state, and the steps that change a thread's stack and tell of it.
 */
#ifndef DECODE_FLOW_CALL_STACK_STEPS_H
#define DECODE_FLOW_CALL_STACK_STEPS_H

#include "decode/flow/call_stack.h"
#include "decode/flow/fibers.h"
#include "model/batcher.h"

struct thread_state {
    flow_stack frames;
    uint32_t id; /* 1 + its track's, or 0 */
    uint64_t time;
    uint64_t instructions;
    uint64_t switches;
    bool is_lost;
    bool is_paused;
};

/* A task that an exception stopped, and that has not been returned to. */
struct suspended_task {
    flow_stack frames;
    const struct flow_block *interrupted;
};

struct call_stacks {
    struct flow_source source;
    bool has_guessed_frame;
    bool has_guessed_task;
    VECTOR(struct suspended_task) suspended; /* the oldest is first */
    VECTOR(struct suspended_task) by_track;  /* those that the source tells apart */
    VECTOR(struct thread_state) states;      /* by thread */
    VECTOR(struct fibers) pools; /* by process, as a fiber may go on in another thread */

    struct thread_state *state;
    struct fibers *fibers;
    const struct flow_move *ahead; /* after the rare move that is being taken */
    const struct flow_move *end;   /* of the run */
    uint64_t watermark;            /* of the other queues */
    struct sink guard;
    struct sink *sink;
    struct batcher batcher;
};

static inline uint32_t function_of(struct call_stacks *stacks, const struct flow_block *block)
{
    if (UNLIKELY(!block->routine->function))
        block->routine->function = 1 + stacks->source.name(stacks->source.context, block->routine);
    return block->routine->function - 1;
}

static inline void add_step(struct call_stacks *stacks, unsigned kind, uint32_t function,
                            const struct flow_block *caller)
{
    uint64_t values[STEP_VALUES] = {[STEP_INSTRUCTIONS] = stacks->state->instructions};

    if (caller) {
        values[STEP_CALLER] = 1 + (uint64_t)function_of(stacks, caller);
        values[STEP_CALL_OFFSET] = caller->offset + caller->size - caller->last_size;
    }
    batcher_add_detailed(&stacks->batcher, kind, function, stacks->state->time,
                         &(struct detail){DETAIL_STEP, values, STEP_VALUES});
}

static inline void add(struct call_stacks *stacks, unsigned kind, uint32_t function,
                       const struct flow_block *caller)
{
    if (UNLIKELY(stacks->source.wants_steps))
        add_step(stacks, kind, function, caller);
    else
        batcher_add(&stacks->batcher, kind, function, stacks->state->time);
}

static inline size_t depth_of(const struct call_stacks *stacks)
{
    return stacks->state->frames.count;
}

/* An empty stack has a frame that matches nothing. */
static inline struct flow_frame top_of(const struct call_stacks *stacks)
{
    return depth_of(stacks) ? *vector_last(&stacks->state->frames)
                            : (struct flow_frame){.function = UINT32_MAX};
}

static inline void pop(struct call_stacks *stacks, unsigned kind)
{
    struct flow_frame frame = stacks->state->frames.items[--stacks->state->frames.count];

    add(stacks, frame.traits & FRAME_PART ? EVENT_POP : kind, 0, NULL);
}

static inline void pop_to(struct call_stacks *stacks, size_t depth, unsigned kind)
{
    while (depth_of(stacks) > depth)
        pop(stacks, kind);
}

static ALWAYS_INLINE void push(struct call_stacks *stacks, unsigned kind,
                               const struct flow_block *caller, const struct flow_block *to,
                               struct flow_frame frame)
{
    if (UNLIKELY(depth_of(stacks) >= MOST_STACK_DEPTH - 2))
        pop_to(stacks, 0, EVENT_POP);

    frame.function = function_of(stacks, to);
    frame.traits |=
        (to->routine->is_named ? 0 : FRAME_UNNAMED) | (to->is_kernel ? FRAME_KERNEL : 0);
    vector_push(&stacks->state->frames, frame);
    add(stacks, kind, frame.function, caller);
}

static inline void pop_parts(struct call_stacks *stacks)
{
    while (top_of(stacks).traits & FRAME_PART)
        pop(stacks, EVENT_POP);
}

static inline struct flow_landing landing_at(struct call_stacks *stacks,
                                             const struct flow_block *block)
{
    return (struct flow_landing){block, block->routine->is_named ? function_of(stacks, block) : 0};
}

static inline bool is_in_top(struct call_stacks *stacks, const struct flow_block *block)
{
    return flow_frame_holds(top_of(stacks), landing_at(stacks, block));
}

/* The index below `depth` of the frame that holds the block. */
static inline size_t find_frame(struct call_stacks *stacks, size_t depth,
                                const struct flow_block *block)
{
    return flow_stack_find_holder(&stacks->state->frames, depth, landing_at(stacks, block));
}

/* Makes the top frame the block's: by dropping those above it, or else by adding one. */
static inline void land(struct call_stacks *stacks, const struct flow_block *to, unsigned dropped)
{
    size_t index = find_frame(stacks, depth_of(stacks), to);
    if (index != FLOW_NO_FRAME) {
        pop_to(stacks, index + 1, dropped);
        return;
    }

    /*
     * A thread wakes in the kernel many calls away from where it went to sleep. If those were
     * taken for parts, each of their returns would end one of the thread's own frames.
     */
    pop_parts(stacks);
    bool is_part = depth_of(stacks) && (to->routine->is_cold || !to->is_kernel);
    push(stacks, EVENT_PUSH, NULL, to, (struct flow_frame){.traits = is_part ? FRAME_PART : 0});
}

static inline struct flow_frame *running_frame(const struct call_stacks *stacks)
{
    const flow_stack *frames = &stacks->state->frames;
    size_t depth = flow_stack_below_parts(frames, frames->count);

    return depth ? &frames->items[depth - 1] : NULL;
}

/* Takes any one move, at the present time. */
void call_stack_take_move(struct call_stacks *stacks, const struct flow_move *move);

/* Takes a trap, or a move that ends one or that only a trap explains. False if it is neither. */
bool traps_take(struct call_stacks *stacks, const struct flow_move *move);

/* Makes a stack the thread's, and frees it. */
void switches_replace_stack(struct call_stacks *stacks, flow_stack stack);

/* Takes a return or an indirect jump that leaves a switch routine. False if it is not one. */
bool switches_take(struct call_stacks *stacks, const struct flow_move *move);

/* Before a return that the stack does not explain: puts the fiber that does in its place. */
void switches_correct(struct call_stacks *stacks, const struct flow_block *to);

/* Where tracing goes on within the kernel: sets the frames that the thread is now in, if it can. */
void switches_wake(struct call_stacks *stacks, const struct flow_move *move);

#endif
