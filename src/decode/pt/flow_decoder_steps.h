/*
 * Private to walker.c, which reads the packets: the walker's state, and its steps through code,
 * time and threads. They are inline because they run for nearly every packet.
 */
#ifndef DECODE_PT_FLOW_DECODER_STEPS_H
#define DECODE_PT_FLOW_DECODER_STEPS_H

#include "decode/pt/flow_decoder.h"

/* The processor's own stack, for compressing returns, holds this many. */
#define RETURNS 64

#define NO_THREAD UINT32_MAX

/* Branch outcomes are kept oldest first from the top bit, and are followed by a single 1. */
#define NO_BITS (UINT64_C(1) << 63)

enum fup_meaning {
    FUP_INTERRUPTS, /* a TIP or a TIP.PGD follows */
    FUP_LOCATES,    /* it only says where something else happened */
    FUP_RESUMES,    /* after an overflow */
};

struct walker {
    struct pt_block *block; /* about to run; null if tracing is off, or the way is lost */
    uint64_t bits;          /* that wait for a deferred TIP */
    uint64_t instructions;
    uint64_t told_instructions; /* at the last move */
    struct pt_reader reader;
    struct pt_moves *moves;
    struct pt_graph *graph;
    bool wants_blocks;

    bool is_lost;                          /* and a gap has said so */
    const struct pt_routine *last_missing; /* that was come upon while lost */
    bool is_interrupted;
    uint64_t interrupted_at;
    enum fup_meaning fup;
    struct pt_packet mark; /* that waits for its FUP, unless it is PT_BAD */
    enum pt_width width;
    bool has_loaded_stack; /* since the last indirect jump */

    struct pt_block *callers[RETURNS];
    unsigned caller_top;
    unsigned caller_count;

    struct pt_clock clock;
    bool has_new_time;
    uint64_t anchor_time; /* the last time that was tied to an instruction */
    uint64_t anchor_instructions;
    size_t timed;                /* moves */
    uint64_t timed_instructions; /* at the last of those */

    const struct pt_trace *trace;
    const pt_history *switches; /* or null */
    size_t switch_index;
    uint32_t usual_thread;
    uint32_t thread;
    uint32_t space;
};

static inline struct pt_move *tell(struct walker *walker, enum pt_move_kind kind,
                                   const struct pt_block *from, const struct pt_block *to)
{
    vector_reserve(&walker->moves->list, 1);
    struct pt_move *move = &walker->moves->list.items[walker->moves->list.count++];

    memory_will_write(move, PT_MOVES_AHEAD * sizeof(*move));
    *move = (struct pt_move){
        .instructions = (uint32_t)(walker->instructions - walker->told_instructions),
        .kind = kind,
        .from = from,
        .to = to,
    };
    walker->told_instructions = walker->instructions;
    return move;
}

/*
 * Ties the clock to the moment when `ahead` more instructions have run, and shares the time since
 * the last such moment among the moves between, by their instructions. If tracing was off for part
 * of it, an instruction is given at most a tick.
 */
static inline void anchor(struct walker *walker, uint64_t ahead)
{
    uint64_t now = MAX(walker->clock.now, walker->anchor_time);
    uint64_t start = walker->anchor_time ? walker->anchor_time : now;
    uint64_t instructions = MAX(walker->instructions + ahead, walker->anchor_instructions);

    if (walker->timed < walker->moves->list.count) {
        uint64_t span = instructions - walker->anchor_instructions;
        double rate = span ? (double)MIN(now - start, UINT64_C(1) << 56) / (double)span : 0;
        uint64_t reached = walker->timed_instructions;

        rate = walker->block ? rate : MIN(rate, 1);
        for (size_t i = walker->timed; i < walker->moves->list.count; i++) {
            struct pt_move *move = &walker->moves->list.items[i];
            reached += move->instructions;
            int64_t within = MAX((int64_t)(reached - walker->anchor_instructions), 0);
            move->time = start + (uint64_t)(int64_t)((double)within * rate);
        }
        walker->timed = walker->moves->list.count;
        walker->timed_instructions = reached;
    }
    walker->anchor_time = now;
    walker->anchor_instructions = instructions;
    walker->has_new_time = false;
}

static inline void lose_way(struct walker *walker, enum pt_gap why)
{
    if (!walker->is_lost || why >= PT_GAP_OVERFLOW)
        tell(walker, PT_MOVE_GAP, NULL, walker->block)->detail = why;
    walker->is_lost = true;
    walker->is_interrupted = false;
    walker->block = NULL;
    walker->bits = NO_BITS;
    if (why != PT_GAP_MISSING_CODE)
        walker->caller_count = 0;
}

static inline void end_run(struct walker *walker)
{
    id_list *ends = &walker->moves->run_ends;

    if (walker->moves->list.count > (ends->count ? *vector_last(ends) : 0))
        vector_push(ends, (uint32_t)walker->moves->list.count);
}

static inline void tell_thread(struct walker *walker, uint32_t thread)
{
    tell(walker, PT_MOVE_THREAD, NULL, NULL)->value = walker->thread = thread;
    end_run(walker);
}

/* Threads and mappings change only in the kernel, so this is asked there and on the way out. */
static inline void update_thread(struct walker *walker, enum pt_moment moment)
{
    uint64_t time = walker->clock.now ? walker->clock.now : UINT64_MAX;
    uint32_t thread = walker->usual_thread;

    if (walker->switches) {
        size_t index = pt_history_find_thread(walker->switches, time, moment);
        walker->switch_index = MAX(walker->switch_index, index);
        thread = walker->switches->items[walker->switch_index].index;
    }
    walker->space = pt_world_space_of(walker->graph->world, thread, time);
    if (thread != walker->thread) {
        tell_thread(walker, thread);
        walker->is_lost = false;
    }
}

static inline struct pt_block *block_at(struct walker *walker, uint64_t address)
{
    return pt_graph_block(walker->graph, walker->space, walker->width, address);
}

static inline void run_block(struct walker *walker)
{
    const struct pt_block *block = walker->block;

    if (UNLIKELY(walker->wants_blocks))
        tell(walker, PT_MOVE_BLOCK, NULL, block)->value = block->size;
    walker->instructions += block->instructions;
}

static inline bool changes_function(const struct pt_block *from, const struct pt_block *to)
{
    return from->routine != to->routine && (from->routine->is_named || to->routine->is_named);
}

static inline void jump(struct walker *walker, struct pt_block *to)
{
    run_block(walker);
    if (UNLIKELY(changes_function(walker->block, to))) {
        if (to->routine->switches_threads && walker->switches && walker->clock.now)
            update_thread(walker, PT_SWITCHES);
        tell(walker, PT_MOVE_JUMP, walker->block, to);
    }
    walker->block = to;
}

static inline void call(struct walker *walker, struct pt_block *to)
{
    run_block(walker);
    tell(walker, PT_MOVE_CALL, walker->block, to);
    walker->callers[++walker->caller_top % RETURNS] = walker->block;
    walker->caller_count += walker->caller_count < RETURNS;
    walker->block = to;
}

static inline struct pt_block *pop_caller(struct walker *walker)
{
    if (!walker->caller_count)
        return NULL;

    walker->caller_count--;
    return walker->callers[walker->caller_top-- % RETURNS];
}

static inline void go_back(struct walker *walker, struct pt_block *to)
{
    run_block(walker);
    tell(walker, PT_MOVE_RETURN, walker->block, to);
    walker->block = to;
}

/* Runs a block whose ending needs no packet. */
static inline void run_direct(struct walker *walker)
{
    struct pt_block *block = walker->block;
    struct pt_block *to = pt_graph_next(walker->graph, block, block->ending >= PT_ENDS_IN_JUMP);

    if (block->ending == PT_ENDS_IN_CALL) {
        call(walker, to);
        return;
    }

    if (UNLIKELY(block->ending == PT_ENDS_IN_STACK_LOAD)) {
        tell(walker, PT_MOVE_STACK, block, NULL);
        walker->has_loaded_stack = true;
    }
    jump(walker, to);
}

static inline bool is_direct(const struct pt_block *block)
{
    return block->ending <= PT_ENDS_IN_CALL;
}

/* Direct branches that come back to a block have no way out. Start it all zero. */
struct lap {
    const struct pt_block *mark;
    uint64_t steps;
};

/* Brent's method: the mark moves up at each power of two. */
static inline bool is_going_round(struct lap *lap, const struct pt_block *block)
{
    if (block == lap->mark)
        return true;

    lap->mark = lap->steps & (lap->steps + 1) ? lap->mark : block;
    lap->steps++;
    return false;
}

static inline bool can_run_on(const struct walker *walker, struct lap *lap)
{
    return is_direct(walker->block) && !is_going_round(lap, walker->block);
}

static inline void fail_at_block(struct walker *walker)
{
    lose_way(walker,
             walker->block->ending == PT_IS_MISSING ? PT_GAP_MISSING_CODE : PT_GAP_MISMATCH);
}

/* Runs up to the block whose branch the packet in hand is about, or else loses the way. */
static ALWAYS_INLINE bool run_to_decision(struct walker *walker)
{
    for (struct lap lap = {0}; can_run_on(walker, &lap);)
        run_direct(walker);

    if (UNLIKELY(is_direct(walker->block) || walker->block->ending == PT_IS_MISSING)) {
        fail_at_block(walker);
        return false;
    }
    if (walker->has_new_time)
        anchor(walker, walker->block->instructions);
    return true;
}

/* Runs everything before an address that no packet-making branch comes before. */
static inline void run_to_address(struct walker *walker, uint64_t address)
{
    for (struct lap lap = {0};;) {
        const struct pt_block *block = walker->block;
        int count = address == block->address || address - block->address < block->size
                        ? pt_graph_count_before(walker->graph, block, address)
                        : -1;
        if (count >= 0) {
            if (count && walker->wants_blocks)
                tell(walker, PT_MOVE_BLOCK, NULL, block)->value = address - block->address;
            walker->instructions += (unsigned)count;
            walker->block = pt_graph_block(walker->graph, block->space, block->width, address);
            if (walker->has_new_time)
                anchor(walker, 0);
            return;
        }
        if (!can_run_on(walker, &lap))
            break;
        run_direct(walker);
    }
    fail_at_block(walker);
}

#endif
