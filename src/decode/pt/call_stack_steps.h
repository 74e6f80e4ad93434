/*
 * Private to stacker.c, which follows calls and returns, and switches.c, which follows changes of
 * stack: their state, and the steps that change a thread's stack and tell of it.
 */
#ifndef DECODE_PT_CALL_STACK_STEPS_H
#define DECODE_PT_CALL_STACK_STEPS_H

#include "decode/pt/fibers.h"
#include "decode/pt/labels.h"
#include "model/batcher.h"

struct strand {
    pt_stack frames;
    uint32_t id; /* 1 + the catalog's, or 0 */
    uint64_t time;
    uint64_t instructions;
    bool is_lost;
    bool is_paused;
};

struct pt_stacker {
    struct pt_trace *trace;
    struct pt_labels labels;
    uint64_t origin;
    enum unit unit;
    VECTOR(struct strand) strands;  /* by the world's thread */
    VECTOR(struct pt_fibers) pools; /* by its process, as a fiber may go on in another thread */

    struct strand *strand;
    struct pt_fibers *fibers;
    const struct pt_move *end; /* of the run */
    uint64_t horizon;          /* of the other lanes */
    struct sink guard;
    struct sink *sink;
    struct batcher batcher;
};

static inline uint32_t function_of(struct pt_stacker *stacker, const struct pt_block *block)
{
    if (UNLIKELY(!block->routine->function))
        pt_labels_name(&stacker->labels, block->routine);
    return block->routine->function - 1;
}

static inline void add_step(struct pt_stacker *stacker, unsigned kind, uint32_t function,
                            const struct pt_block *caller)
{
    uint64_t values[STEP_VALUES] = {[STEP_INSTRUCTIONS] = stacker->strand->instructions};

    if (caller) {
        values[STEP_CALLER] = 1 + (uint64_t)function_of(stacker, caller);
        values[STEP_CALL_OFFSET] = caller->offset + caller->size - caller->last_size;
    }
    batcher_add_detailed(&stacker->batcher, kind, function, stacker->strand->time,
                         &(struct detail){NULL, values, STEP_VALUES});
}

static inline void add(struct pt_stacker *stacker, unsigned kind, uint32_t function,
                       const struct pt_block *caller)
{
    if (UNLIKELY(stacker->trace->wants_steps))
        add_step(stacker, kind, function, caller);
    else
        batcher_add(&stacker->batcher, kind, function, stacker->strand->time);
}

static inline size_t depth_of(const struct pt_stacker *stacker)
{
    return stacker->strand->frames.count;
}

/* An empty stack has a frame that matches nothing. */
static inline struct pt_frame top_of(const struct pt_stacker *stacker)
{
    return depth_of(stacker) ? *vector_last(&stacker->strand->frames)
                             : (struct pt_frame){.function = UINT32_MAX};
}

static inline void pop(struct pt_stacker *stacker, unsigned kind)
{
    struct pt_frame frame = stacker->strand->frames.items[--stacker->strand->frames.count];

    add(stacker, frame.traits & FRAME_PART ? EVENT_SUSPEND : kind, 0, NULL);
}

static inline void pop_to(struct pt_stacker *stacker, size_t depth, unsigned kind)
{
    while (depth_of(stacker) > depth)
        pop(stacker, kind);
}

static ALWAYS_INLINE void push(struct pt_stacker *stacker, unsigned kind,
                               const struct pt_block *caller, const struct pt_block *to,
                               struct pt_frame frame)
{
    if (UNLIKELY(depth_of(stacker) >= MOST_STACK_DEPTH - 2))
        pop_to(stacker, 0, EVENT_SUSPEND);

    frame.function = function_of(stacker, to);
    frame.traits |= (to->routine->is_named ? 0 : FRAME_UNNAMED) |
                    (pt_is_kernel_address(to->address) ? FRAME_KERNEL : 0);
    vector_push(&stacker->strand->frames, frame);
    add(stacker, kind, frame.function, caller);
}

static inline void pop_parts(struct pt_stacker *stacker)
{
    while (top_of(stacker).traits & FRAME_PART)
        pop(stacker, EVENT_SUSPEND);
}

static inline struct pt_landing landing_at(struct pt_stacker *stacker, const struct pt_block *block)
{
    return (struct pt_landing){block, block->routine->is_named ? function_of(stacker, block) : 0};
}

static inline bool is_in_top(struct pt_stacker *stacker, const struct pt_block *block)
{
    return pt_frame_holds(top_of(stacker), landing_at(stacker, block));
}

/* The index below `depth` of the frame that holds the block. */
static inline size_t find_frame(struct pt_stacker *stacker, size_t depth,
                                const struct pt_block *block)
{
    return pt_stack_find_holder(&stacker->strand->frames, depth, landing_at(stacker, block));
}

/* Makes the top frame the block's: by dropping those above it, or else by adding one. */
static inline void land(struct pt_stacker *stacker, const struct pt_block *to, unsigned dropped)
{
    size_t index = find_frame(stacker, depth_of(stacker), to);
    if (index != PT_NO_FRAME) {
        pop_to(stacker, index + 1, dropped);
        return;
    }

    /*
     * A thread wakes in the kernel many calls away from where it went to sleep. If those were
     * taken for parts, each of their returns would end one of the thread's own frames.
     */
    pop_parts(stacker);
    bool is_part =
        depth_of(stacker) && (to->routine->is_cold || !pt_is_kernel_address(to->address));
    push(stacker, EVENT_RESUME, NULL, to, (struct pt_frame){.traits = is_part ? FRAME_PART : 0});
}

static inline struct pt_frame *running_frame(const struct pt_stacker *stacker)
{
    const pt_stack *frames = &stacker->strand->frames;
    size_t depth = pt_stack_below_parts(frames, frames->count);

    return depth ? &frames->items[depth - 1] : NULL;
}

#endif
