/*
 * Private to flow_decoder.c, which reads the packets: its state, and its steps through code,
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

struct flow_decoder {
    struct flow_block *block; /* about to run; null if tracing is off, or the way is lost */
    uint64_t bits;            /* that wait for a deferred TIP */
    uint64_t instructions;
    uint64_t told_instructions; /* at the last move */
    struct pt_reader reader;
    struct pt_moves *moves;
    struct pt_block_cache *cache;
    bool wants_blocks;

    bool is_lost;                            /* and a gap has said so */
    const struct flow_routine *last_missing; /* that was come upon while lost */
    bool is_interrupted;
    uint64_t interrupted_at;
    enum fup_meaning fup;
    struct pt_packet mark; /* that waits for its FUP, unless it is PT_BAD */
    enum pt_width width;
    bool has_loaded_stack; /* since the last indirect jump */

    struct flow_block *callers[RETURNS];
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

static inline struct flow_move *tell(struct flow_decoder *flow, enum flow_move_kind kind,
                                     const struct flow_block *from, const struct flow_block *to)
{
    vector_reserve(&flow->moves->list, 1);
    struct flow_move *move = &flow->moves->list.items[flow->moves->list.count++];

    memory_will_write(move, FLOW_MOVES_AHEAD * sizeof(*move));
    *move = (struct flow_move){
        .instructions = (uint32_t)(flow->instructions - flow->told_instructions),
        .kind = kind,
        .from = from,
        .to = to,
    };
    flow->told_instructions = flow->instructions;
    return move;
}

/*
 * Ties the clock to the moment when `ahead` more instructions have run, and shares the time since
 * the last such moment among the moves between, by their instructions. If tracing was off for part
 * of it, an instruction is given at most a tick.
 */
static inline void anchor(struct flow_decoder *flow, uint64_t ahead)
{
    uint64_t now = MAX(flow->clock.now, flow->anchor_time);
    uint64_t start = flow->anchor_time ? flow->anchor_time : now;
    uint64_t instructions = MAX(flow->instructions + ahead, flow->anchor_instructions);

    if (flow->timed < flow->moves->list.count) {
        uint64_t span = instructions - flow->anchor_instructions;
        double rate = span ? (double)MIN(now - start, UINT64_C(1) << 56) / (double)span : 0;
        uint64_t reached = flow->timed_instructions;

        rate = flow->block ? rate : MIN(rate, 1);
        for (size_t i = flow->timed; i < flow->moves->list.count; i++) {
            struct flow_move *move = &flow->moves->list.items[i];
            reached += move->instructions;
            int64_t within = MAX((int64_t)(reached - flow->anchor_instructions), 0);
            move->time = start + (uint64_t)(int64_t)((double)within * rate);
        }
        flow->timed = flow->moves->list.count;
        flow->timed_instructions = reached;
    }
    flow->anchor_time = now;
    flow->anchor_instructions = instructions;
    flow->has_new_time = false;
}

static inline void lose_way(struct flow_decoder *flow, enum pt_gap why)
{
    if (!flow->is_lost || why >= PT_GAP_OVERFLOW)
        tell(flow, FLOW_MOVE_GAP, NULL, flow->block)->detail = why;
    flow->is_lost = true;
    flow->is_interrupted = false;
    flow->block = NULL;
    flow->bits = NO_BITS;
    if (why != PT_GAP_MISSING_CODE)
        flow->caller_count = 0;
}

static inline void end_run(struct flow_decoder *flow)
{
    id_list *ends = &flow->moves->run_ends;

    if (flow->moves->list.count > (ends->count ? *vector_last(ends) : 0))
        vector_push(ends, (uint32_t)flow->moves->list.count);
}

static inline void tell_thread(struct flow_decoder *flow, uint32_t thread)
{
    tell(flow, FLOW_MOVE_THREAD, NULL, NULL)->value = flow->thread = thread;
    end_run(flow);
}

/* Threads and mappings change only in the kernel, so this is asked there and on the way out. */
static inline void update_thread(struct flow_decoder *flow, enum pt_moment moment)
{
    uint64_t time = flow->clock.now ? flow->clock.now : UINT64_MAX;
    uint32_t thread = flow->usual_thread;

    if (flow->switches) {
        size_t index = pt_history_find_thread(flow->switches, time, moment);
        flow->switch_index = MAX(flow->switch_index, index);
        thread = flow->switches->items[flow->switch_index].index;
    }
    flow->space = pt_machine_space_of(flow->cache->machine, thread, time);
    if (thread != flow->thread) {
        tell_thread(flow, thread);
        flow->is_lost = false;
    }
}

static inline struct flow_block *block_at(struct flow_decoder *flow, uint64_t address)
{
    return pt_block_cache_block(flow->cache, flow->space, flow->width, address);
}

static inline void run_block(struct flow_decoder *flow)
{
    const struct flow_block *block = flow->block;

    if (UNLIKELY(flow->wants_blocks))
        tell(flow, FLOW_MOVE_BLOCK, NULL, block)->value = block->size;
    flow->instructions += block->instructions;
}

static inline bool changes_function(const struct flow_block *from, const struct flow_block *to)
{
    return from->routine != to->routine && (from->routine->is_named || to->routine->is_named);
}

static inline void jump(struct flow_decoder *flow, struct flow_block *to)
{
    run_block(flow);
    if (UNLIKELY(changes_function(flow->block, to))) {
        if (to->routine->switches_threads && flow->switches && flow->clock.now)
            update_thread(flow, PT_SWITCHES);
        tell(flow, FLOW_MOVE_JUMP, flow->block, to);
    }
    flow->block = to;
}

static inline void call(struct flow_decoder *flow, struct flow_block *to)
{
    run_block(flow);
    tell(flow, FLOW_MOVE_CALL, flow->block, to);
    flow->callers[++flow->caller_top % RETURNS] = flow->block;
    flow->caller_count += flow->caller_count < RETURNS;
    flow->block = to;
}

static inline struct flow_block *pop_caller(struct flow_decoder *flow)
{
    if (!flow->caller_count)
        return NULL;

    flow->caller_count--;
    return flow->callers[flow->caller_top-- % RETURNS];
}

static inline void go_back(struct flow_decoder *flow, struct flow_block *to)
{
    run_block(flow);
    tell(flow, FLOW_MOVE_RETURN, flow->block, to);
    flow->block = to;
}

/* Runs a block whose ending needs no packet. */
static inline void run_direct(struct flow_decoder *flow)
{
    struct flow_block *block = flow->block;
    struct flow_block *to =
        pt_block_cache_next(flow->cache, block, block->ending >= FLOW_ENDS_IN_JUMP);

    if (block->ending == FLOW_ENDS_IN_CALL) {
        call(flow, to);
        return;
    }

    if (UNLIKELY(block->ending == FLOW_ENDS_IN_STACK_LOAD)) {
        tell(flow, FLOW_MOVE_STACK, block, NULL);
        flow->has_loaded_stack = true;
    }
    jump(flow, to);
}

static inline bool is_direct(const struct flow_block *block)
{
    return block->ending <= FLOW_ENDS_IN_CALL;
}

/* Direct branches that come back to a block have no way out. Start it all zero. */
struct lap {
    const struct flow_block *mark;
    uint64_t steps;
};

/* Brent's method: the mark moves up at each power of two. */
static inline bool is_going_round(struct lap *lap, const struct flow_block *block)
{
    if (block == lap->mark)
        return true;

    lap->mark = lap->steps & (lap->steps + 1) ? lap->mark : block;
    lap->steps++;
    return false;
}

static inline bool can_run_on(const struct flow_decoder *flow, struct lap *lap)
{
    return is_direct(flow->block) && !is_going_round(lap, flow->block);
}

static inline void fail_at_block(struct flow_decoder *flow)
{
    lose_way(flow, flow->block->ending == FLOW_IS_MISSING ? PT_GAP_MISSING_CODE : PT_GAP_MISMATCH);
}

/* Runs up to the block whose branch the packet in hand is about, or else loses the way. */
static ALWAYS_INLINE bool run_to_decision(struct flow_decoder *flow)
{
    for (struct lap lap = {0}; can_run_on(flow, &lap);)
        run_direct(flow);

    if (UNLIKELY(is_direct(flow->block) || flow->block->ending == FLOW_IS_MISSING)) {
        fail_at_block(flow);
        return false;
    }
    if (flow->has_new_time)
        anchor(flow, flow->block->instructions);
    return true;
}

/* Runs everything before an address that no packet-making branch comes before. */
static inline void run_to_address(struct flow_decoder *flow, uint64_t address)
{
    for (struct lap lap = {0};;) {
        const struct flow_block *block = flow->block;
        int count = address == block->address || address - block->address < block->size
                        ? pt_block_cache_count_before(flow->cache, block, address)
                        : -1;
        if (count >= 0) {
            if (count && flow->wants_blocks)
                tell(flow, FLOW_MOVE_BLOCK, NULL, block)->value = address - block->address;
            flow->instructions += (unsigned)count;
            flow->block = pt_block_cache_block(flow->cache, block->space, block->width, address);
            if (flow->has_new_time)
                anchor(flow, 0);
            return;
        }
        if (!can_run_on(flow, &lap))
            break;
        run_direct(flow);
    }
    fail_at_block(flow);
}

#endif
