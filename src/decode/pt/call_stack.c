#include "decode/pt/call_stack.h"

#include "decode/pt/call_stack_steps.h"
#include "decode/pt/switches.h"

/* A sink may use the library, which walkers are adding to meanwhile. */
static bool pass_on(struct sink *guard, const struct batch *batch, struct error *error)
{
    struct pt_stacker *stacker = CONTAINER_OF(guard, struct pt_stacker, guard);
    struct batch bounded = *batch;

    if (stacker->unit != UNIT_INSTRUCTIONS)
        bounded.horizon = MAX(MIN(stacker->horizon, stacker->strand->time), 1);
    pthread_mutex_lock(&stacker->trace->world.lock);
    bool ok = stacker->sink->take(stacker->sink, &bounded, error);
    pthread_mutex_unlock(&stacker->trace->world.lock);
    return ok;
}

struct pt_stacker *pt_stacker_create(struct pt_trace *trace, uint64_t origin)
{
    struct pt_stacker *stacker = memory_new(struct pt_stacker);

    stacker->trace = trace;
    stacker->labels.trace = trace;
    stacker->labels.namer = namer_create(trace->catalog, trace->world.library);
    namer_adopt(stacker->labels.namer);
    stacker->origin = origin;
    stacker->unit = trace->catalog->unit;
    stacker->guard.take = pass_on;
    return stacker;
}

static inline uint64_t time_of(const struct pt_stacker *stacker, uint64_t ticks)
{
    ticks = ticks > stacker->origin ? ticks - stacker->origin : 0;
    return stacker->unit == UNIT_TICKS ? ticks
                                       : pt_timing_nanoseconds(&stacker->trace->timing, ticks);
}

/* The callee takes the caller's place, as it does on the real stack. */
static void tail_call(struct pt_stacker *stacker, const struct pt_block *from,
                      const struct pt_block *to)
{
    pop_parts(stacker);

    struct pt_frame replaced = top_of(stacker);
    uint32_t kept = FRAME_FAR | FRAME_GUESSED | (from->restores_stack ? 0 : FRAME_LOADS_STACK);
    if (depth_of(stacker))
        pop(stacker, EVENT_LEAVE);
    push(stacker, EVENT_ENTER, from, to,
         (struct pt_frame){replaced.return_address, .traits = replaced.traits & kept});
}

/* A longjmp or an exception. Nothing in a trace says which frame of a function it is for. */
static void leap(struct pt_stacker *stacker, const struct pt_block *to)
{
    size_t index = find_frame(stacker, depth_of(stacker), to);

    if (index == PT_NO_FRAME) {
        pop_to(stacker, 0, EVENT_UNWIND);
        push(stacker, EVENT_RESUME, NULL, to, (struct pt_frame){0});
        return;
    }

    /* From a function's own cold part, it is only a way back. */
    size_t parts = top_of(stacker).traits & FRAME_PART ? 1 : 0;
    bool drops_calls = index + 1 + parts < depth_of(stacker);
    if (drops_calls && find_frame(stacker, index, to) != PT_NO_FRAME)
        stacker->labels.has_guessed_frame = true;
    pop_to(stacker, index + 1, EVENT_UNWIND);
}

static void take_jump(struct pt_stacker *stacker, const struct pt_move *move)
{
    const struct pt_block *to = move->to;
    if ((move->from->ending == PT_ENDS_IN_INDIRECT_JUMP && pt_switches_take(stacker, move)) ||
        move->detail)
        return;

    if (to->is_entry || !to->routine->is_named) {
        tail_call(stacker, move->from, to);
    } else if (move->from->ending == PT_ENDS_IN_INDIRECT_JUMP && !to->routine->is_cold) {
        leap(stacker, to);
    } else {
        pop_parts(stacker);
        if (!is_in_top(stacker, to))
            push(stacker, EVENT_RESUME, move->from, to, (struct pt_frame){.traits = FRAME_PART});
    }
}

/* Ends the frame that returns to the block, and those above it. False if there is none. */
static bool return_to(struct pt_stacker *stacker, const struct pt_block *to, unsigned dropped)
{
    size_t index = pt_stack_find_callee(&stacker->strand->frames, to->address);
    if (index == PT_NO_FRAME)
        return false;

    pop_to(stacker, index + 1, dropped);
    pop(stacker, EVENT_LEAVE);
    return true;
}

static void take_odd_return(struct pt_stacker *stacker, const struct pt_move *move)
{
    const struct pt_block *to = move->to;
    if (pt_switches_take(stacker, move))
        return;

    pop_parts(stacker);
    if (top_of(stacker).return_address && return_to(stacker, to, EVENT_UNWIND)) {
        land(stacker, to, EVENT_UNWIND);
        return;
    }

    pt_switches_correct(stacker, to);
    bool was_called = top_of(stacker).return_address;
    if (depth_of(stacker))
        pop(stacker, EVENT_LEAVE);

    /* A retpoline jumps by returning; a signal handler returns to the start of a trampoline. */
    if (!to->is_entry || to->routine->is_missing)
        land(stacker, to, EVENT_UNWIND);
    else if (was_called)
        tail_call(stacker, move->from, to);
    else
        push(stacker, EVENT_ENTER, NULL, to, (struct pt_frame){0});
}

/* Entry code need not return from the calls it makes, and a trace may begin within it. */
static void take_far_return(struct pt_stacker *stacker, const struct pt_block *to)
{
    if (pt_is_kernel_address(to->address)) {
        return_to(stacker, to, EVENT_UNWIND);
    } else {
        while (top_of(stacker).traits & FRAME_KERNEL)
            pop(stacker, top_of(stacker).traits & FRAME_FAR ? EVENT_LEAVE : EVENT_UNWIND);
        if (top_of(stacker).traits & FRAME_FAR && top_of(stacker).return_address == to->address)
            pop(stacker, EVENT_LEAVE);
    }
}

/* It is at a block, and how it came there was not seen. */
static void turn_up(struct pt_stacker *stacker, const struct pt_block *to, bool may_be_call,
                    unsigned dropped)
{
    if (is_in_top(stacker, to))
        return;

    if (may_be_call && to->is_entry && !to->routine->is_missing)
        push(stacker, EVENT_ENTER, NULL, to, (struct pt_frame){0});
    else
        land(stacker, to, dropped);
}

static void take_far(struct pt_stacker *stacker, const struct pt_move *move)
{
    if (move->from->ending == PT_ENDS_IN_FAR_CALL) {
        push(stacker, EVENT_ENTER, move->from, move->to,
             (struct pt_frame){pt_block_end(move->from), .traits = FRAME_FAR});
        return;
    }
    if (move->from->ending == PT_ENDS_IN_FAR_RETURN)
        take_far_return(stacker, move->to);
    turn_up(stacker, move->to, true, EVENT_UNWIND);
}

static void take_disable(struct pt_stacker *stacker, const struct pt_block *from)
{
    if (from && from->ending == PT_ENDS_IN_FAR_CALL) {
        pthread_mutex_lock(&stacker->trace->world.lock);
        uint32_t function = namer_label(stacker->labels.namer, "[system call]");
        pthread_mutex_unlock(&stacker->trace->world.lock);
        vector_push(&stacker->strand->frames, (struct pt_frame){0, function, FRAME_UNTRACED});
        add(stacker, EVENT_ENTER, function, from);
        return;
    }

    if (from && from->ending == PT_ENDS_IN_RETURN) {
        pop_parts(stacker);
        pop_to(stacker, depth_of(stacker) - (depth_of(stacker) > 0), EVENT_LEAVE);
    } else if (from && from->ending == PT_ENDS_IN_FAR_RETURN) {
        take_far_return(stacker, &(struct pt_block){0});
    }
    batcher_add(&stacker->batcher, EVENT_TICK, 0, stacker->strand->time);
    stacker->strand->is_paused = true;
}

static void take_arrival(struct pt_stacker *stacker, const struct pt_move *move)
{
    struct strand *strand = stacker->strand;
    bool was_lost = strand->is_lost;
    if (was_lost && move->to->ending == PT_IS_MISSING)
        return;

    if (was_lost || (strand->is_paused && depth_of(stacker)))
        batcher_add(&stacker->batcher, EVENT_SKIP, was_lost ? SKIP_GAP : SKIP_PAUSE, strand->time);
    strand->is_lost = strand->is_paused = false;
    if (top_of(stacker).traits & FRAME_UNTRACED)
        pop(stacker, EVENT_LEAVE);

    /* An exec leaves nothing of the old stack. */
    if (move->kind == PT_MOVE_ENABLE && move->to->routine->starts_program && !move->to->offset &&
        !move->to->routine->is_missing) {
        pop_to(stacker, 0, EVENT_UNWIND);
        pt_fibers_clear(stacker->fibers);
    }
    if (move->kind == PT_MOVE_ENABLE && top_of(stacker).traits & FRAME_KERNEL &&
        pt_is_kernel_address(move->to->address) && !move->to->is_entry)
        pt_switches_wake(stacker, move);
    if (was_lost)
        return_to(stacker, move->to, EVENT_SUSPEND);
    turn_up(stacker, move->to, was_lost || move->kind == PT_MOVE_ENABLE,
            was_lost ? EVENT_SUSPEND : EVENT_UNWIND);
}

static void take_gap(struct pt_stacker *stacker, const struct pt_move *move)
{
    struct strand *strand = stacker->strand;

    if (!strand->is_lost || move->detail >= PT_GAP_OVERFLOW ||
        (move->detail == PT_GAP_MISSING_CODE &&
         !pt_labels_has_missed(&stacker->labels, move->to->routine->file)))
        pt_labels_count_gap(&stacker->labels, move);
    if (!strand->is_lost && !strand->is_paused && move->detail != PT_GAP_LOSS)
        batcher_add(&stacker->batcher, EVENT_TICK, 0, strand->time);
    strand->is_lost = true;
}

static void take_block(struct pt_stacker *stacker, const struct pt_move *move)
{
    const struct pt_block *block = move->to;
    uint64_t values[BLOCK_VALUES] = {[BLOCK_SIZE] = move->value, [BLOCK_RUNS] = 1};
    uint32_t function = function_of(stacker, block);
    uint64_t time = stacker->strand->time;

    /* Code with no symbol has no offset in whichever address was called last. */
    bool is_apart = top_of(stacker).function != function;
    if (is_apart)
        batcher_add(&stacker->batcher, EVENT_RESUME, function, time);
    batcher_add_detailed(&stacker->batcher, EVENT_BLOCK, block->offset, time,
                         &(struct detail){NULL, values, BLOCK_VALUES});
    if (is_apart)
        batcher_add(&stacker->batcher, EVENT_SUSPEND, 0, time);
}

static void take_mark(struct pt_stacker *stacker, const struct pt_move *move)
{
    struct strand *strand = stacker->strand;
    char *text = pt_labels_mark(move);

    if (strand->is_lost || strand->is_paused)
        batcher_add(&stacker->batcher, EVENT_SKIP, SKIP_BOOKKEEPING, strand->time);
    batcher_add_detailed(&stacker->batcher, EVENT_MARK, 0, strand->time, &(struct detail){text});
    free(text);
}

static void take_rare(struct pt_stacker *stacker, const struct pt_move *move)
{
    switch (move->kind) {
    case PT_MOVE_RETURN:
        take_odd_return(stacker, move);
        break;
    case PT_MOVE_JUMP:
        take_jump(stacker, move);
        break;
    case PT_MOVE_FAR:
        take_far(stacker, move);
        break;
    case PT_MOVE_INTERRUPT:
        push(stacker, EVENT_ENTER, NULL, move->to,
             (struct pt_frame){move->value, .traits = FRAME_FAR});
        break;
    case PT_MOVE_FOUND:
    case PT_MOVE_ENABLE:
        take_arrival(stacker, move);
        break;
    case PT_MOVE_DISABLE:
        take_disable(stacker, move->from);
        break;
    case PT_MOVE_STACK:
        if (running_frame(stacker))
            running_frame(stacker)->traits |=
                FRAME_LOADS_STACK | (move->from->saves_stack ? FRAME_SAVES_STACK : 0);
        break;
    case PT_MOVE_BLOCK:
        take_block(stacker, move);
        break;
    case PT_MOVE_MARK:
        take_mark(stacker, move);
        break;
    case PT_MOVE_GAP:
        take_gap(stacker, move);
        break;
    default:
        if (!stacker->strand->is_lost && !stacker->strand->is_paused &&
            !(top_of(stacker).traits & FRAME_UNTRACED))
            batcher_add(&stacker->batcher, EVENT_TICK, 0, stacker->strand->time);
    }
}

static inline void advance(struct pt_stacker *stacker, struct strand *strand,
                           const struct pt_move *move)
{
    strand->instructions += move->instructions;
    uint64_t time =
        stacker->unit == UNIT_INSTRUCTIONS ? strand->instructions : time_of(stacker, move->time);
    strand->time = MAX(strand->time, time);
}

static void take_moves(struct pt_stacker *stacker, const struct pt_run *run)
{
    struct strand *strand = stacker->strand;

    for (const struct pt_move *move = run->moves; move < run->moves + run->count; move++) {
        memory_will_read(move, PT_MOVES_AHEAD * sizeof(*move));
        advance(stacker, strand, move);
        if (move->kind == PT_MOVE_CALL) {
            push(stacker, EVENT_ENTER, move->from, move->to,
                 (struct pt_frame){pt_block_end(move->from)});
        } else if (move->kind == PT_MOVE_RETURN && strand->frames.count > 1 &&
                   vector_last(&strand->frames)->return_address == move->to->address &&
                   !(vector_last(&strand->frames)->traits & FRAME_LOADS_STACK)) {
            pop(stacker, EVENT_LEAVE);
        } else {
            take_rare(stacker, move);
        }
    }
}

static void begin(struct pt_stacker *stacker, struct strand *strand, struct sink *sink)
{
    stacker->strand = strand;
    stacker->sink = sink;
    batcher_begin(&stacker->batcher, &stacker->guard, strand->id - 1, 0);
}

bool pt_stacker_take(struct pt_stacker *stacker, const struct pt_run *run, struct sink *sink,
                     struct error *error)
{
    const struct pt_thread *thread = &stacker->trace->world.threads.items[run->thread];
    const char *only_name = stacker->trace->only_name;
    struct strand *strand = vector_reach(&stacker->strands, run->thread);
    if (only_name && (!thread->name || strcmp(thread->name, only_name) != 0))
        return true;
    if (!strand->id && run->count == 1 && run->moves->kind == PT_MOVE_THREAD)
        return true;

    if (!strand->id)
        strand->id =
            1 + catalog_add_thread(stacker->trace->catalog,
                                   &(struct thread){thread->pid, thread->tid, thread->name});
    begin(stacker, strand, sink);
    stacker->fibers = vector_reach(&stacker->pools, thread->process);
    stacker->end = run->moves + run->count;
    stacker->horizon = run->horizon == UINT64_MAX ? UINT64_MAX : time_of(stacker, run->horizon);

    /* It was switched out with tracing on, which only a trace of the kernel shows. */
    if (run->was_away && depth_of(stacker) && !strand->is_paused && !strand->is_lost &&
        !(top_of(stacker).traits & FRAME_UNTRACED)) {
        advance(stacker, strand, &(struct pt_move){.time = run->moves->time});
        batcher_add(&stacker->batcher, EVENT_SKIP, SKIP_PAUSE, strand->time);
    }
    take_moves(stacker, run);
    return batcher_finish(&stacker->batcher, false, error);
}

bool pt_stacker_finish(struct pt_stacker *stacker, struct sink *sink, struct error *error)
{
    stacker->horizon = 0;
    vector_each(strand, &stacker->strands) {
        if (!strand->id)
            continue;

        begin(stacker, strand, sink);
        if (strand->is_lost || strand->is_paused)
            batcher_add(&stacker->batcher, EVENT_SKIP,
                        strand->is_lost ? SKIP_GAP : SKIP_BOOKKEEPING, strand->time);
        pt_fibers_note_guesses(stacker->fibers, &strand->frames);
        pop_to(stacker, 0, EVENT_SUSPEND);
        if (!batcher_finish(&stacker->batcher, true, error))
            return false;
    }
    vector_each(pool, &stacker->pools)
        stacker->labels.has_guessed_fiber |= pool->has_guessed;
    pt_labels_tell_gaps(&stacker->labels);
    return true;
}

void pt_stacker_free(struct pt_stacker *stacker)
{
    if (!stacker)
        return;

    vector_each(strand, &stacker->strands)
        vector_free(&strand->frames);
    vector_free(&stacker->strands);
    vector_each(pool, &stacker->pools)
        pt_fibers_clear(pool);
    vector_free(&stacker->pools);
    vector_free(&stacker->labels.missing);
    namer_free(stacker->labels.namer);
    free(stacker);
}
