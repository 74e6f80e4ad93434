#include "decode/pt/flow_decoder.h"

#include "decode/pt/flow_decoder_steps.h"

#define MOST_MOVES_RESERVED 65536

/* Returns false if the outcome is not for this branch, or leads nowhere. */
static inline bool take_outcome(struct flow_decoder *flow, bool is_taken)
{
    struct flow_block *block = flow->block;

    if (block->ending == FLOW_ENDS_IN_CONDITION) {
        jump(flow, pt_block_cache_next(flow->cache, block, is_taken));
        return true;
    }
    if (block->ending != FLOW_ENDS_IN_RETURN)
        return false;

    struct flow_block *caller = pop_caller(flow);
    if (LIKELY(caller && is_taken)) {
        go_back(flow, pt_block_cache_next(flow->cache, caller, false));
        return true;
    }

    if (is_taken) {
        run_block(flow);
        tell(flow, FLOW_MOVE_DISABLE, block, NULL);
    }
    lose_way(flow, is_taken ? PT_GAP_UNSEEN_CALL : PT_GAP_MISMATCH);
    return false;
}

/* Follows the next outcome, and leaves a short cut if there was nothing to tell. */
static inline bool take_bit(struct flow_decoder *flow, bool is_taken)
{
    struct flow_block *start = flow->block;
    uint64_t instructions = flow->instructions;
    size_t told = flow->moves->list.count;
    if (!run_to_decision(flow) || !take_outcome(flow, is_taken))
        return false;

    if (flow->moves->list.count == told) {
        start->quick[is_taken] = flow->block;
        start->quick_instructions = (uint32_t)(flow->instructions - instructions);
    }
    return true;
}

static inline uint64_t align_bits(uint64_t payload)
{
    return (payload << 1 | 1) << __builtin_clzll(payload);
}

/* Most of the time goes here. It takes the short TNTs that follow, too, while it can. */
static void take_bits(struct flow_decoder *flow, uint64_t bits)
{
    if (flow->has_new_time && !run_to_decision(flow))
        return;

    for (;;) {
        struct flow_block *block = flow->block;
        const uint8_t *next = flow->reader.bytes.next;
        uint64_t instructions = flow->instructions;

        for (;;) {
            if (bits == NO_BITS) {
                if (next == flow->reader.bytes.end || !pt_packet_is_short_tnt(&flow->reader, *next))
                    break;
                bits = align_bits(*next++ >> 1);
            }
            struct flow_block *to = block->quick[bits >> 63];
            if (!to)
                break;
            instructions += block->quick_instructions;
            block = to;
            bits <<= 1;
        }

        flow->block = block;
        flow->reader.bytes.next = next;
        flow->instructions = instructions;
        flow->bits = bits;
        if (bits == NO_BITS || !take_bit(flow, bits >> 63))
            return;
        bits <<= 1;
    }
}

static void take_tnt(struct flow_decoder *flow, uint64_t payload)
{
    if (flow->bits != NO_BITS)
        lose_way(flow, PT_GAP_MISMATCH);
    if (flow->block)
        take_bits(flow, align_bits(payload));
}

/*
 * Missing code has made calls and returns of its own, so the callers that were seen before it are
 * right only if it is one of them that goes on.
 */
static void keep_callers_up_to(struct flow_decoder *flow, uint64_t address)
{
    const struct flow_block *caller;

    while ((caller = pop_caller(flow)) && flow_block_end(caller) != address)
        continue;
}

static void resume(struct flow_decoder *flow, enum flow_move_kind kind, uint64_t address)
{
    if (flow->has_new_time)
        anchor(flow, 0);
    update_thread(flow, !pt_is_kernel_address(address) ? PT_RUNS_USER_CODE
                        : kind == FLOW_MOVE_ENABLE     ? PT_WAKES_IN_KERNEL
                                                       : PT_RUNS_IN_KERNEL);

    struct flow_block *block = block_at(flow, address);
    if (flow->is_lost && block->ending == FLOW_IS_MISSING) {
        /* The gap goes on, but perhaps in a file that has not been named yet. */
        if (block->routine != flow->last_missing)
            tell(flow, FLOW_MOVE_GAP, NULL, block)->detail = PT_GAP_MISSING_CODE;
        flow->last_missing = block->routine;
        return;
    }
    if (flow->is_lost)
        keep_callers_up_to(flow, address);
    if (kind == FLOW_MOVE_ENABLE)
        end_run(flow);

    tell(flow, kind, NULL, block);
    flow->block = block;
    flow->is_lost = false;
}

static void take_branch(struct flow_decoder *flow, uint64_t address)
{
    const struct flow_block *from = flow->block;

    switch (from->ending) {
    case FLOW_ENDS_IN_INDIRECT_JUMP:
        jump(flow, block_at(flow, address));

        /* In code with no symbols, a switch of stacks would otherwise go untold. */
        if (UNLIKELY(flow->has_loaded_stack) && !changes_function(from, flow->block))
            tell(flow, FLOW_MOVE_JUMP, from, flow->block)->detail = 1;
        flow->has_loaded_stack = false;
        break;
    case FLOW_ENDS_IN_INDIRECT_CALL:
        call(flow, block_at(flow, address));
        break;
    case FLOW_ENDS_IN_RETURN:
        pop_caller(flow);
        go_back(flow, block_at(flow, address));
        break;
    case FLOW_ENDS_IN_CONDITION:
        lose_way(flow, PT_GAP_MISMATCH);
        break;
    default:
        run_block(flow);
        if (!pt_is_kernel_address(address))
            update_thread(flow, PT_RUNS_USER_CODE);
        flow->block = block_at(flow, address);
        tell(flow, FLOW_MOVE_FAR, from, flow->block);
    }
}

static void tell_mark(struct flow_decoder *flow, const struct pt_packet *packet)
{
    struct flow_move *move = tell(flow, FLOW_MOVE_MARK, NULL, NULL);

    move->detail = packet->type;
    move->value = packet->payload;
}

static ALWAYS_INLINE void take_tip(struct flow_decoder *flow, uint64_t address)
{
    if (flow->is_interrupted) {
        bool is_abort = flow->fup == FUP_LOCATES;
        flow->is_interrupted = false;
        flow->fup = FUP_INTERRUPTS;
        flow->block = block_at(flow, address);
        tell(flow, is_abort ? FLOW_MOVE_FOUND : FLOW_MOVE_INTERRUPT, NULL, flow->block)->value =
            flow->interrupted_at;
        return;
    }

    if (flow->block && run_to_decision(flow))
        take_branch(flow, address);
    if (!flow->block) {
        flow->fup = FUP_INTERRUPTS;
        resume(flow, FLOW_MOVE_FOUND, address);
    } else if (flow->bits != NO_BITS) {
        take_bits(flow, flow->bits);
    }
}

/* Leaving a filter's range or its CR3 takes no packet of its own, so may be what did it. */
static bool run_to_exit(struct flow_decoder *flow, uint64_t address)
{
    for (struct lap lap = {0}; can_run_on(flow, &lap);) {
        const struct flow_block *block = flow->block;
        if (address ? block->ending >= FLOW_ENDS_IN_JUMP && block->target == address
                    : block->ending == FLOW_ENDS_IN_SPACE_SWITCH)
            return true;
        run_direct(flow);
    }
    return run_to_decision(flow);
}

static void take_disable(struct flow_decoder *flow, const struct pt_packet *packet)
{
    if (flow->is_interrupted) {
        tell(flow, FLOW_MOVE_DISABLE, NULL, NULL);
    } else if (flow->block && run_to_exit(flow, packet->extra ? packet->payload : 0)) {
        run_block(flow);
        tell(flow, FLOW_MOVE_DISABLE, flow->block, NULL);
        if (flow->block->ending == FLOW_ENDS_IN_RETURN)
            pop_caller(flow);
    }
    flow->is_interrupted = false;
    flow->fup = FUP_INTERRUPTS;
    flow->block = NULL;
    flow->bits = NO_BITS;
}

static void take_enable(struct flow_decoder *flow, const struct pt_packet *packet)
{
    if (flow->block || !packet->extra)
        lose_way(flow, PT_GAP_MISMATCH);
    flow->fup = FUP_INTERRUPTS;
    if (packet->extra)
        resume(flow, FLOW_MOVE_ENABLE, packet->payload);
}

static void take_fup(struct flow_decoder *flow, const struct pt_packet *packet)
{
    struct pt_packet mark = flow->mark;
    bool is_abort = mark.type == PT_MODE_TSX && mark.payload & PT_MODE_ABORTED;
    enum fup_meaning meaning = flow->fup;

    flow->mark.type = PT_BAD;
    flow->fup = is_abort ? FUP_LOCATES : FUP_INTERRUPTS;
    if (packet->extra && flow->block)
        run_to_address(flow, packet->payload);
    if (packet->extra && !flow->block && flow->is_lost && !flow->trace->has_no_branches)
        resume(flow, FLOW_MOVE_FOUND, packet->payload);

    if (mark.type != PT_BAD)
        tell_mark(flow, &mark);
    flow->is_interrupted = flow->block && (meaning == FUP_INTERRUPTS || is_abort);
    flow->interrupted_at = packet->payload;
}

/* With no FUP, it is the next PTWRITE instruction that wrote it. */
static void run_past_ptwrite(struct flow_decoder *flow)
{
    for (struct lap lap = {0}; can_run_on(flow, &lap);) {
        bool is_last = flow->block->ending == FLOW_ENDS_IN_MARK;
        run_direct(flow);
        if (is_last)
            return;
    }
}

static void take_mark(struct flow_decoder *flow, const struct pt_packet *packet, bool has_fup)
{
    if (has_fup) {
        flow->mark = *packet;
        flow->fup = FUP_LOCATES;
        return;
    }

    if (packet->type == PT_PTWRITE && flow->block)
        run_past_ptwrite(flow);
    if (flow->has_new_time && (packet->type == PT_PTWRITE || !flow->block))
        anchor(flow, 0);
    tell_mark(flow, packet);
}

/* The packets that say how things stand, in a PSB or out of one. */
static void take_status(struct flow_decoder *flow, const struct pt_packet *packet)
{
    if (packet->type == PT_MODE_EXEC) {
        flow->width = packet->payload & PT_MODE_LONG      ? PT_64_BITS
                      : packet->payload & PT_MODE_32_BITS ? PT_32_BITS
                                                          : PT_16_BITS;
    } else if (packet->type == PT_PIP) {
        const struct map *page_tables = &flow->cache->machine->page_tables;
        uint64_t known = map_get(page_tables, pt_page_table_key(packet->payload));
        if (page_tables->count)
            flow->usual_thread = known ? (uint32_t)known - 1 : 0;
    } else if (pt_clock_take(&flow->clock, packet)) {
        flow->has_new_time = true;
        flow->moves->has_fine_time |= packet->type != PT_TSC;
    } else {
        flow->moves->has_unused_time |= packet->type == PT_MTC || packet->type == PT_CYC;
    }
}

static void overflow(struct flow_decoder *flow)
{
    lose_way(flow, PT_GAP_OVERFLOW);
    flow->fup = FUP_RESUMES;
    flow->mark.type = PT_BAD;
}

/* Reads up to the PSBEND, and runs up to the address given. The next piece does all the rest. */
static void take_psb(struct flow_decoder *flow, bool is_of_next_piece)
{
    struct pt_packet packet;
    struct pt_packet fup = {0};

    while (packet = pt_packet_read(&flow->reader),
           packet.type > PT_CUT && packet.type != PT_PSB_END && packet.type != PT_OVERFLOW) {
        if (packet.type == PT_FUP)
            fup = packet;
        take_status(flow, &packet);
    }

    /* Erratum BDM70: it may name an address though tracing is only about to go on. */
    if (!flow->block && pt_packet_peek(flow->reader) == PT_TIP_ENABLE)
        fup.extra = 0;

    if (flow->block && fup.extra)
        run_to_address(flow, fup.payload);
    else if (flow->block && packet.type == PT_PSB_END && !flow->is_interrupted)
        lose_way(flow, PT_GAP_MISMATCH);
    flow->caller_count = 0;
    if (is_of_next_piece)
        return;

    if (flow->thread == NO_THREAD)
        update_thread(flow, PT_RUNS_IN_KERNEL);
    if (flow->fup == FUP_RESUMES)
        flow->fup = FUP_INTERRUPTS;
    if (!flow->block && fup.extra && !flow->trace->has_no_branches)
        resume(flow, FLOW_MOVE_FOUND, fup.payload);
    if (flow->has_new_time && !flow->block)
        anchor(flow, 0);
    if (packet.type == PT_OVERFLOW)
        overflow(flow);
}

static void take_other(struct flow_decoder *flow, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_BAD:
        lose_way(flow, PT_GAP_BAD_PACKET);
        pt_packet_skip_damage(&flow->reader);
        break;
    case PT_CUT:
        flow->reader.bytes.next = flow->reader.bytes.end;
        break;
    case PT_TNT:
        take_tnt(flow, packet->payload);
        break;
    case PT_TIP:
        if (packet->extra)
            take_tip(flow, packet->payload);
        else
            lose_way(flow, PT_GAP_MISMATCH);
        break;
    case PT_PSB:
        take_psb(flow, false);
        break;
    case PT_OVERFLOW:
        overflow(flow);
        break;
    case PT_TIP_ENABLE:
        take_enable(flow, packet);
        break;
    case PT_TIP_DISABLE:
        take_disable(flow, packet);
        break;
    case PT_FUP:
        take_fup(flow, packet);
        break;
    case PT_MODE_EXEC:
        /* With event tracing, one tells of each change of the interrupt flag, and where. */
        if (flow->fup == FUP_INTERRUPTS && pt_packet_peek(flow->reader) == PT_FUP)
            flow->fup = FUP_LOCATES;
        take_status(flow, packet);
        break;
    case PT_MODE_TSX:
        if (flow->fup != FUP_RESUMES)
            take_mark(flow, packet, flow->block);
        break;
    case PT_CBR:
        take_status(flow, packet);
        take_mark(flow, packet, false);
        break;
    case PT_STOP:
        take_mark(flow, packet, false);
        flow->moves->ends_trace = flow->trace->ends_at_stop;
        if (flow->moves->ends_trace)
            flow->reader.bytes.next = flow->reader.bytes.end;
        break;
    case PT_PTWRITE ... PT_POWER_EXIT:
        take_mark(flow, packet, packet->owns_fup);
        break;
    default:
        if (packet->owns_fup)
            flow->fup = FUP_LOCATES;
        take_status(flow, packet);
    }
}

static void take_packets(struct flow_decoder *flow)
{
    struct bytes *bytes = &flow->reader.bytes;

    while (bytes->next < bytes->end) {
        if (pt_packet_is_short_tnt(&flow->reader, *bytes->next)) {
            take_tnt(flow, *bytes->next++ >> 1);
        } else if (pt_packet_take_plain_tip(&flow->reader)) {
            take_tip(flow, flow->reader.last_address);
        } else if (!*bytes->next) {
            bytes->next++;
        } else {
            struct pt_packet packet = pt_packet_read(&flow->reader);
            take_other(flow, &packet);
        }
    }
}

void pt_flow_decode(struct pt_block_cache *cache, const struct pt_trace *trace,
                    const struct pt_buffer *buffer, uint32_t thread, const struct pt_piece *piece,
                    struct pt_moves *moves)
{
    const struct pt_machine *machine = cache->machine;
    uint64_t processor = map_get(&machine->processor_indexes, buffer->cpu);
    struct flow_decoder flow = {
        .bits = NO_BITS,
        .reader.bytes = bytes_over(piece->bytes.items, piece->size),
        .moves = moves,
        .cache = cache,
        .wants_blocks = trace->wants_blocks,
        .clock.timing = &trace->timing,
        .trace = trace,
        .switches = processor ? &machine->processors.items[processor - 1] : NULL,
        .usual_thread = thread,
        .thread = NO_THREAD,
    };

    /* Growing the list would copy it, and touch twice the memory. */
    moves->list.count = 0;
    vector_reserve(&moves->list, MIN(piece->size / 2, MOST_MOVES_RESERVED));
    moves->run_ends.count = 0;
    moves->has_fine_time = moves->has_unused_time = moves->ends_trace = false;
    take_packets(&flow);

    flow.reader.bytes.end = piece->bytes.items + piece->bytes.count;
    if (!moves->ends_trace && pt_packet_read(&flow.reader).type == PT_PSB)
        take_psb(&flow, true);
    tell_thread(&flow, flow.thread);
    anchor(&flow, 0);
}
