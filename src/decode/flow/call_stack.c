#include "decode/flow/call_stack.h"

#include "decode/flow/call_stack_steps.h"

static bool pass_on(struct sink *guard, const struct batch *batch, struct error *error)
{
    struct call_stacks *stacks = CONTAINER_OF(guard, struct call_stacks, guard);
    struct batch bounded = *batch;

    if (!stacks->source.counts_instructions)
        bounded.watermark = MAX(MIN(stacks->watermark, stacks->state->time), 1);
    pthread_mutex_lock(stacks->source.lock);
    bool ok = stacks->sink->take(stacks->sink, &bounded, error);
    pthread_mutex_unlock(stacks->source.lock);
    return ok;
}

struct call_stacks *call_stacks_create(const struct flow_source *source)
{
    struct call_stacks *stacks = memory_new(struct call_stacks);

    stacks->source = *source;
    stacks->guard.take = pass_on;
    return stacks;
}

static inline uint64_t time_of(const struct call_stacks *stacks, uint64_t ticks)
{
    const struct flow_source *source = &stacks->source;
    unsigned __int128 elapsed = ticks > source->origin ? ticks - source->origin : 0;

    return (uint64_t)(elapsed * source->multiplier >> source->shift % 64);
}

/* The callee takes the caller's place, as it does on the real stack. */
static void tail_call(struct call_stacks *stacks, const struct flow_block *from,
                      const struct flow_block *to)
{
    pop_parts(stacks);

    struct flow_frame replaced = top_of(stacks);
    uint32_t kept =
        FRAME_FAR | FRAME_TRAP | FRAME_GUESSED | (from->restores_stack ? 0 : FRAME_LOADS_STACK);
    if (depth_of(stacks))
        pop(stacks, EVENT_LEAVE);
    push(stacks, EVENT_ENTER, from, to,
         (struct flow_frame){.return_address = replaced.return_address,
                             .traits = replaced.traits & kept});
}

/* A longjmp or an exception. Nothing in a trace says which frame of a function it is for. */
static void leap(struct call_stacks *stacks, const struct flow_block *to)
{
    size_t index = find_frame(stacks, depth_of(stacks), to);

    if (index == FLOW_NO_FRAME) {
        pop_to(stacks, 0, EVENT_UNWIND);
        push(stacks, EVENT_PUSH, NULL, to, (struct flow_frame){0});
        return;
    }

    /* From a function's own cold part, it is only a way back. */
    size_t parts = top_of(stacks).traits & FRAME_PART ? 1 : 0;
    bool drops_calls = index + 1 + parts < depth_of(stacks);
    if (drops_calls && find_frame(stacks, index, to) != FLOW_NO_FRAME)
        stacks->has_guessed_frame = true;
    pop_to(stacks, index + 1, EVENT_UNWIND);
}

static void take_jump(struct call_stacks *stacks, const struct flow_move *move)
{
    const struct flow_block *to = move->to;
    if ((move->from->ending == FLOW_ENDS_IN_INDIRECT_JUMP && switches_take(stacks, move)) ||
        move->detail)
        return;

    if (to->is_entry || !to->routine->is_named) {
        tail_call(stacks, move->from, to);
    } else if (move->from->ending == FLOW_ENDS_IN_INDIRECT_JUMP && !to->routine->is_cold) {
        leap(stacks, to);
    } else {
        pop_parts(stacks);
        if (!is_in_top(stacks, to))
            push(stacks, EVENT_PUSH, move->from, to, (struct flow_frame){.traits = FRAME_PART});
    }
}

/* Ends the frame that returns to the block, and those above it. False if there is none. */
static bool return_to(struct call_stacks *stacks, const struct flow_block *to, unsigned dropped)
{
    size_t index = flow_stack_find_callee(&stacks->state->frames, to->address);
    if (index == FLOW_NO_FRAME)
        return false;

    pop_to(stacks, index + 1, dropped);
    pop(stacks, EVENT_LEAVE);
    return true;
}

static void take_odd_return(struct call_stacks *stacks, const struct flow_move *move)
{
    const struct flow_block *to = move->to;
    if (switches_take(stacks, move))
        return;

    pop_parts(stacks);
    if (top_of(stacks).return_address && return_to(stacks, to, EVENT_UNWIND)) {
        land(stacks, to, EVENT_UNWIND);
        return;
    }

    switches_correct(stacks, to);
    bool was_called = top_of(stacks).return_address;
    if (depth_of(stacks))
        pop(stacks, EVENT_LEAVE);

    /* A retpoline jumps by returning; a signal handler returns to the start of a trampoline. */
    if (!to->is_entry || to->routine->is_missing)
        land(stacks, to, EVENT_UNWIND);
    else if (was_called)
        tail_call(stacks, move->from, to);
    else
        push(stacks, EVENT_ENTER, NULL, to, (struct flow_frame){0});
}

/* Entry code need not return from the calls it makes, and a trace may begin within it. */
static void take_far_return(struct call_stacks *stacks, const struct flow_block *to)
{
    if (to->is_kernel) {
        return_to(stacks, to, EVENT_UNWIND);
    } else {
        while (top_of(stacks).traits & FRAME_KERNEL)
            pop(stacks, top_of(stacks).traits & FRAME_FAR ? EVENT_LEAVE : EVENT_UNWIND);
        if (top_of(stacks).traits & FRAME_FAR && top_of(stacks).return_address == to->address)
            pop(stacks, EVENT_LEAVE);
    }
}

/* It is at a block, and how it came there was not seen. */
static void turn_up(struct call_stacks *stacks, const struct flow_block *to, bool may_be_call,
                    unsigned dropped)
{
    if (is_in_top(stacks, to))
        return;

    if (may_be_call && to->is_entry && !to->routine->is_missing)
        push(stacks, EVENT_ENTER, NULL, to, (struct flow_frame){0});
    else
        land(stacks, to, dropped);
}

static void take_far(struct call_stacks *stacks, const struct flow_move *move)
{
    if (move->from->ending == FLOW_ENDS_IN_FAR_CALL) {
        push(
            stacks, EVENT_ENTER, move->from, move->to,
            (struct flow_frame){.return_address = flow_block_end(move->from), .traits = FRAME_FAR});
        return;
    }
    if (move->from->ending == FLOW_ENDS_IN_FAR_RETURN)
        take_far_return(stacks, move->to);
    turn_up(stacks, move->to, true, EVENT_UNWIND);
}

static void take_disable(struct call_stacks *stacks, const struct flow_block *from)
{
    if (from && from->ending == FLOW_ENDS_IN_FAR_CALL) {
        uint32_t function = stacks->source.name(stacks->source.context, NULL);
        vector_push(&stacks->state->frames,
                    (struct flow_frame){.function = function, .traits = FRAME_UNTRACED});
        add(stacks, EVENT_ENTER, function, from);
        return;
    }

    if (from && from->ending == FLOW_ENDS_IN_RETURN) {
        pop_parts(stacks);
        pop_to(stacks, depth_of(stacks) - (depth_of(stacks) > 0), EVENT_LEAVE);
    } else if (from && from->ending == FLOW_ENDS_IN_FAR_RETURN) {
        take_far_return(stacks, &(struct flow_block){0});
    }
    batcher_add(&stacks->batcher, EVENT_TICK, 0, stacks->state->time);
    stacks->state->is_paused = true;
}

static void take_arrival(struct call_stacks *stacks, const struct flow_move *move)
{
    struct thread_state *state = stacks->state;
    bool was_lost = state->is_lost;
    if (was_lost && move->to->ending == FLOW_IS_MISSING)
        return;

    if (was_lost || (state->is_paused && depth_of(stacks)))
        batcher_add(&stacks->batcher, EVENT_SKIP, was_lost ? SKIP_GAP : SKIP_PAUSE, state->time);
    state->is_lost = state->is_paused = false;
    if (top_of(stacks).traits & FRAME_UNTRACED)
        pop(stacks, EVENT_LEAVE);

    /* An exec leaves nothing of the old stack. */
    if (move->kind == FLOW_MOVE_ENABLE && move->to->routine->starts_program && !move->to->offset &&
        !move->to->routine->is_missing) {
        pop_to(stacks, 0, EVENT_UNWIND);
        fibers_clear(stacks->fibers);
    }
    if (move->kind == FLOW_MOVE_ENABLE && top_of(stacks).traits & FRAME_KERNEL &&
        move->to->is_kernel && !move->to->is_entry)
        switches_wake(stacks, move);
    if (was_lost)
        return_to(stacks, move->to, EVENT_POP);
    turn_up(stacks, move->to, was_lost || move->kind == FLOW_MOVE_ENABLE,
            was_lost ? EVENT_POP : EVENT_UNWIND);
}

static void take_gap(struct call_stacks *stacks, const struct flow_move *move)
{
    struct thread_state *state = stacks->state;

    stacks->source.count_gap(stacks->source.context, move, state->is_lost);
    if (!state->is_lost && !state->is_paused && move->kind != FLOW_MOVE_LOSS)
        batcher_add(&stacks->batcher, EVENT_TICK, 0, state->time);
    state->is_lost = true;
}

static void take_block(struct call_stacks *stacks, const struct flow_move *move)
{
    const struct flow_block *block = move->to;
    uint64_t values[BLOCK_VALUES] = {[BLOCK_SIZE] = move->value, [BLOCK_RUNS] = 1};
    uint32_t function = function_of(stacks, block);
    uint64_t time = stacks->state->time;

    /* Code with no symbol has no offset in whichever address was called last. */
    bool is_apart = top_of(stacks).function != function;
    if (is_apart)
        batcher_add(&stacks->batcher, EVENT_PUSH, function, time);
    batcher_add_detailed(&stacks->batcher, EVENT_BLOCK, block->offset, time,
                         &(struct detail){DETAIL_BLOCK, values, BLOCK_VALUES});
    if (is_apart)
        batcher_add(&stacks->batcher, EVENT_POP, 0, time);
}

static void take_mark(struct call_stacks *stacks, const struct flow_move *move)
{
    struct thread_state *state = stacks->state;
    AUTO_FREE char *text = stacks->source.describe_mark(move);

    if (state->is_lost || state->is_paused)
        batcher_add(&stacks->batcher, EVENT_SKIP, SKIP_BOOKKEEPING, state->time);
    batcher_add_detailed(&stacks->batcher, EVENT_MARK, 0, state->time,
                         &(struct detail){DETAIL_TEXT, .text = text});
}

void call_stack_take_move(struct call_stacks *stacks, const struct flow_move *move)
{
    if (stacks->source.traps && traps_take(stacks, move))
        return;

    switch (move->kind) {
    case FLOW_MOVE_CALL:
        push(stacks, EVENT_ENTER, move->from, move->to,
             (struct flow_frame){.return_address = flow_block_end(move->from)});
        break;
    case FLOW_MOVE_LOCAL_CALL:
        push(stacks, EVENT_PUSH, move->from, move->to,
             (struct flow_frame){.return_address = flow_block_end(move->from),
                                 .traits = FRAME_PART});
        break;
    case FLOW_MOVE_RETURN:
        take_odd_return(stacks, move);
        break;
    case FLOW_MOVE_JUMP:
        take_jump(stacks, move);
        break;
    case FLOW_MOVE_FAR:
        take_far(stacks, move);
        break;
    case FLOW_MOVE_INTERRUPT:
        push(stacks, EVENT_ENTER, NULL, move->to,
             (struct flow_frame){.return_address = move->value, .traits = FRAME_FAR});
        break;
    case FLOW_MOVE_FOUND:
    case FLOW_MOVE_ENABLE:
        take_arrival(stacks, move);
        break;
    case FLOW_MOVE_DISABLE:
        take_disable(stacks, move->from);
        break;
    case FLOW_MOVE_STACK:
        if (running_frame(stacks))
            running_frame(stacks)->traits |=
                FRAME_LOADS_STACK | (move->from->saves_stack ? FRAME_SAVES_STACK : 0);
        break;
    case FLOW_MOVE_BLOCK:
        take_block(stacks, move);
        break;
    case FLOW_MOVE_MARK:
        take_mark(stacks, move);
        break;
    case FLOW_MOVE_GAP:
    case FLOW_MOVE_LOSS:
        take_gap(stacks, move);
        break;
    default:
        if (!stacks->state->is_lost && !stacks->state->is_paused &&
            !(top_of(stacks).traits & FRAME_UNTRACED))
            batcher_add(&stacks->batcher, EVENT_TICK, 0, stacks->state->time);
    }
}

static inline void advance(struct call_stacks *stacks, struct thread_state *state,
                           const struct flow_move *move)
{
    state->instructions += move->instructions;
    uint64_t time =
        stacks->source.counts_instructions ? state->instructions : time_of(stacks, move->time);
    state->time = MAX(state->time, time);
}

void call_stacks_follow(struct call_stacks *stacks, const struct flow_move *moves, size_t count,
                        const struct flow_move *end)
{
    struct thread_state *state = stacks->state;

    stacks->end = end;
    for (const struct flow_move *move = moves; move < moves + count; move++) {
        memory_will_read(move, FLOW_MOVES_AHEAD * sizeof(*move));
        advance(stacks, state, move);
        if (move->kind == FLOW_MOVE_CALL) {
            push(stacks, EVENT_ENTER, move->from, move->to,
                 (struct flow_frame){.return_address = flow_block_end(move->from)});
        } else if (move->kind == FLOW_MOVE_RETURN && state->frames.count > 1 &&
                   vector_last(&state->frames)->return_address == move->to->address &&
                   !(vector_last(&state->frames)->traits & FRAME_LOADS_STACK)) {
            pop(stacks, EVENT_LEAVE);
        } else {
            stacks->ahead = move + 1;
            call_stack_take_move(stacks, move);
        }
    }
}

static void begin(struct call_stacks *stacks, struct thread_state *state, struct sink *sink)
{
    stacks->state = state;
    stacks->sink = sink;
    batcher_begin(&stacks->batcher, &stacks->guard, state->id - 1, 0);
}

void call_stacks_begin(struct call_stacks *stacks, const struct flow_run *run, struct sink *sink)
{
    struct thread_state *state = vector_reach(&stacks->states, run->thread);

    state->id = 1 + run->track;
    begin(stacks, state, sink);
    stacks->fibers = vector_reach(&stacks->pools, run->process);
    stacks->watermark = run->watermark == UINT64_MAX ? UINT64_MAX : time_of(stacks, run->watermark);

    /* It was switched out with tracing on, which only a trace of the kernel shows. */
    if (run->was_away && depth_of(stacks) && !state->is_paused && !state->is_lost &&
        !(top_of(stacks).traits & FRAME_UNTRACED)) {
        advance(stacks, state, &(struct flow_move){.time = run->moves->time});
        batcher_add(&stacks->batcher, EVENT_SKIP, SKIP_PAUSE, state->time);
    }
}

bool call_stacks_end(struct call_stacks *stacks, struct error *error)
{
    return batcher_finish(&stacks->batcher, false, error);
}

bool call_stacks_take(struct call_stacks *stacks, const struct flow_run *run, struct sink *sink,
                      struct error *error)
{
    call_stacks_begin(stacks, run, sink);
    call_stacks_follow(stacks, run->moves, run->count, run->moves + run->count);
    return call_stacks_end(stacks, error);
}

struct flow_place call_stacks_place(const struct call_stacks *stacks)
{
    struct flow_frame top = top_of(stacks);

    return (struct flow_place){depth_of(stacks), top.traits & FRAME_TRAP ? 0 : top.return_address,
                               stacks->state->switches};
}

void call_stacks_move(struct call_stacks *stacks, uint32_t track)
{
    if (track == stacks->batcher.track)
        return;

    pop_to(stacks, 0, EVENT_POP);
    batcher_flush(&stacks->batcher);
    stacks->batcher.track = track;
    stacks->state->id = 1 + track;
}

static void warn_of_guesses(const struct call_stacks *stacks, struct diagnostics *diagnostics)
{
    bool has_guessed_fiber = false;

    vector_each(pool, &stacks->pools)
        has_guessed_fiber |= pool->has_guessed;
    if (stacks->has_guessed_frame)
        diagnostics_warn(
            diagnostics, "frame-guessed",
            "an exception or longjmp landed in a function that had recursed; a trace does not say "
            "in which of its calls, so the innermost was assumed, and totals may be off");
    if (stacks->has_guessed_task)
        diagnostics_warn(diagnostics, "task-guessed",
                         "several tasks were interrupted at one place, and nothing showed which "
                         "one went on, so their callers' totals may be off; self values are right");
    if (has_guessed_fiber)
        diagnostics_warn(diagnostics, "fiber-guessed",
                         "several fibers were waiting at one place, and a trace does not say which "
                         "one went on, so their callers' totals may be off; self values are right");
}

bool call_stacks_finish(struct call_stacks *stacks, struct diagnostics *diagnostics,
                        struct sink *sink, struct error *error)
{
    stacks->watermark = 0;
    vector_each(state, &stacks->states) {
        if (!state->id)
            continue;

        begin(stacks, state, sink);
        if (state->is_lost || state->is_paused)
            batcher_add(&stacks->batcher, EVENT_SKIP, state->is_lost ? SKIP_GAP : SKIP_BOOKKEEPING,
                        state->time);
        fibers_note_guesses(stacks->fibers, &state->frames);
        pop_to(stacks, 0, EVENT_POP);
        if (!batcher_finish(&stacks->batcher, true, error))
            return false;
    }
    warn_of_guesses(stacks, diagnostics);
    return true;
}

void call_stacks_free(struct call_stacks *stacks)
{
    if (!stacks)
        return;

    vector_each(state, &stacks->states)
        vector_free(&state->frames);
    vector_free(&stacks->states);
    vector_each(pool, &stacks->pools)
        fibers_clear(pool);
    vector_free(&stacks->pools);
    vector_each(task, &stacks->suspended)
        vector_free(&task->frames);
    vector_free(&stacks->suspended);
    vector_each(task, &stacks->by_track)
        vector_free(&task->frames);
    vector_free(&stacks->by_track);
    free(stacks);
}
