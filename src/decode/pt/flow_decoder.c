#include "decode/pt/flow_decoder.h"

#include "decode/pt/flow_decoder_steps.h"

/* Returns false if the outcome is not for this branch, or leads nowhere. */
static inline bool take_outcome(struct walker *walker, bool is_taken)
{
    struct pt_block *block = walker->block;

    if (block->ending == PT_ENDS_IN_CONDITION) {
        jump(walker, pt_graph_next(walker->graph, block, is_taken));
        return true;
    }
    if (block->ending != PT_ENDS_IN_RETURN)
        return false;

    struct pt_block *caller = pop_caller(walker);
    if (LIKELY(caller && is_taken)) {
        go_back(walker, pt_graph_next(walker->graph, caller, false));
        return true;
    }

    if (is_taken) {
        run_block(walker);
        tell(walker, PT_MOVE_DISABLE, block, NULL);
    }
    lose_way(walker, is_taken ? PT_GAP_UNSEEN_CALL : PT_GAP_MISMATCH);
    return false;
}

/* Follows the next outcome, and leaves a short cut if there was nothing to tell. */
static inline bool take_bit(struct walker *walker, bool is_taken)
{
    struct pt_block *start = walker->block;
    uint64_t instructions = walker->instructions;
    size_t told = walker->moves->list.count;
    if (!run_to_decision(walker) || !take_outcome(walker, is_taken))
        return false;

    if (walker->moves->list.count == told) {
        start->quick[is_taken] = walker->block;
        start->quick_instructions = (uint32_t)(walker->instructions - instructions);
    }
    return true;
}

static inline uint64_t align_bits(uint64_t payload)
{
    return (payload << 1 | 1) << __builtin_clzll(payload);
}

/* Most of the time goes here. It takes the short TNTs that follow, too, while it can. */
static void take_bits(struct walker *walker, uint64_t bits)
{
    if (walker->has_new_time && !run_to_decision(walker))
        return;

    for (;;) {
        struct pt_block *block = walker->block;
        const uint8_t *next = walker->reader.bytes.next;
        uint64_t instructions = walker->instructions;

        for (;;) {
            if (bits == NO_BITS) {
                if (next == walker->reader.bytes.end ||
                    !pt_packet_is_short_tnt(&walker->reader, *next))
                    break;
                bits = align_bits(*next++ >> 1);
            }
            struct pt_block *to = block->quick[bits >> 63];
            if (!to)
                break;
            instructions += block->quick_instructions;
            block = to;
            bits <<= 1;
        }

        walker->block = block;
        walker->reader.bytes.next = next;
        walker->instructions = instructions;
        walker->bits = bits;
        if (bits == NO_BITS || !take_bit(walker, bits >> 63))
            return;
        bits <<= 1;
    }
}

static void take_tnt(struct walker *walker, uint64_t payload)
{
    if (walker->bits != NO_BITS)
        lose_way(walker, PT_GAP_MISMATCH);
    if (walker->block)
        take_bits(walker, align_bits(payload));
}

/*
 * Missing code has made calls and returns of its own, so the callers that were seen before it are
 * right only if it is one of them that goes on.
 */
static void keep_callers_up_to(struct walker *walker, uint64_t address)
{
    const struct pt_block *caller;

    while ((caller = pop_caller(walker)) && pt_block_end(caller) != address)
        continue;
}

static void resume(struct walker *walker, enum pt_move_kind kind, uint64_t address)
{
    if (walker->has_new_time)
        anchor(walker, 0);
    update_thread(walker, !pt_is_kernel_address(address) ? PT_RUNS_USER_CODE
                          : kind == PT_MOVE_ENABLE       ? PT_WAKES_IN_KERNEL
                                                         : PT_RUNS_IN_KERNEL);

    struct pt_block *block = block_at(walker, address);
    if (walker->is_lost && block->ending == PT_IS_MISSING) {
        /* The gap goes on, but perhaps in a file that has not been named yet. */
        if (block->routine != walker->last_missing)
            tell(walker, PT_MOVE_GAP, NULL, block)->detail = PT_GAP_MISSING_CODE;
        walker->last_missing = block->routine;
        return;
    }
    if (walker->is_lost)
        keep_callers_up_to(walker, address);
    if (kind == PT_MOVE_ENABLE)
        end_run(walker);

    tell(walker, kind, NULL, block);
    walker->block = block;
    walker->is_lost = false;
}

static void take_branch(struct walker *walker, uint64_t address)
{
    const struct pt_block *from = walker->block;

    switch (from->ending) {
    case PT_ENDS_IN_INDIRECT_JUMP:
        jump(walker, block_at(walker, address));

        /* In code with no symbols, a switch of stacks would otherwise go untold. */
        if (UNLIKELY(walker->has_loaded_stack) && !changes_function(from, walker->block))
            tell(walker, PT_MOVE_JUMP, from, walker->block)->detail = 1;
        walker->has_loaded_stack = false;
        break;
    case PT_ENDS_IN_INDIRECT_CALL:
        call(walker, block_at(walker, address));
        break;
    case PT_ENDS_IN_RETURN:
        pop_caller(walker);
        go_back(walker, block_at(walker, address));
        break;
    case PT_ENDS_IN_CONDITION:
        lose_way(walker, PT_GAP_MISMATCH);
        break;
    default:
        run_block(walker);
        if (!pt_is_kernel_address(address))
            update_thread(walker, PT_RUNS_USER_CODE);
        walker->block = block_at(walker, address);
        tell(walker, PT_MOVE_FAR, from, walker->block);
    }
}

static void tell_mark(struct walker *walker, const struct pt_packet *packet)
{
    struct pt_move *move = tell(walker, PT_MOVE_MARK, NULL, NULL);

    move->detail = packet->type;
    move->value = packet->payload;
}

static ALWAYS_INLINE void take_tip(struct walker *walker, uint64_t address)
{
    if (walker->is_interrupted) {
        bool is_abort = walker->fup == FUP_LOCATES;
        walker->is_interrupted = false;
        walker->fup = FUP_INTERRUPTS;
        walker->block = block_at(walker, address);
        tell(walker, is_abort ? PT_MOVE_FOUND : PT_MOVE_INTERRUPT, NULL, walker->block)->value =
            walker->interrupted_at;
        return;
    }

    if (walker->block && run_to_decision(walker))
        take_branch(walker, address);
    if (!walker->block) {
        walker->fup = FUP_INTERRUPTS;
        resume(walker, PT_MOVE_FOUND, address);
    } else if (walker->bits != NO_BITS) {
        take_bits(walker, walker->bits);
    }
}

/* Leaving a filter's range or its CR3 takes no packet of its own, so may be what did it. */
static bool run_to_exit(struct walker *walker, uint64_t address)
{
    for (struct lap lap = {0}; can_run_on(walker, &lap);) {
        const struct pt_block *block = walker->block;
        if (address ? block->ending >= PT_ENDS_IN_JUMP && block->target == address
                    : block->ending == PT_ENDS_IN_CR3_WRITE)
            return true;
        run_direct(walker);
    }
    return run_to_decision(walker);
}

static void take_disable(struct walker *walker, const struct pt_packet *packet)
{
    if (walker->is_interrupted) {
        tell(walker, PT_MOVE_DISABLE, NULL, NULL);
    } else if (walker->block && run_to_exit(walker, packet->extra ? packet->payload : 0)) {
        run_block(walker);
        tell(walker, PT_MOVE_DISABLE, walker->block, NULL);
        if (walker->block->ending == PT_ENDS_IN_RETURN)
            pop_caller(walker);
    }
    walker->is_interrupted = false;
    walker->fup = FUP_INTERRUPTS;
    walker->block = NULL;
    walker->bits = NO_BITS;
}

static void take_enable(struct walker *walker, const struct pt_packet *packet)
{
    if (walker->block || !packet->extra)
        lose_way(walker, PT_GAP_MISMATCH);
    walker->fup = FUP_INTERRUPTS;
    if (packet->extra)
        resume(walker, PT_MOVE_ENABLE, packet->payload);
}

static void take_fup(struct walker *walker, const struct pt_packet *packet)
{
    struct pt_packet mark = walker->mark;
    bool is_abort = mark.type == PT_MODE_TSX && mark.payload & PT_MODE_ABORTED;
    enum fup_meaning meaning = walker->fup;

    walker->mark.type = PT_BAD;
    walker->fup = is_abort ? FUP_LOCATES : FUP_INTERRUPTS;
    if (packet->extra && walker->block)
        run_to_address(walker, packet->payload);
    if (packet->extra && !walker->block && walker->is_lost && !walker->trace->has_no_branches)
        resume(walker, PT_MOVE_FOUND, packet->payload);

    if (mark.type != PT_BAD)
        tell_mark(walker, &mark);
    walker->is_interrupted = walker->block && (meaning == FUP_INTERRUPTS || is_abort);
    walker->interrupted_at = packet->payload;
}

/* With no FUP, it is the next PTWRITE instruction that wrote it. */
static void run_past_ptwrite(struct walker *walker)
{
    for (struct lap lap = {0}; can_run_on(walker, &lap);) {
        bool is_last = walker->block->ending == PT_ENDS_IN_PTWRITE;
        run_direct(walker);
        if (is_last)
            return;
    }
}

static void take_mark(struct walker *walker, const struct pt_packet *packet, bool has_fup)
{
    if (has_fup) {
        walker->mark = *packet;
        walker->fup = FUP_LOCATES;
        return;
    }

    if (packet->type == PT_PTWRITE && walker->block)
        run_past_ptwrite(walker);
    if (walker->has_new_time && (packet->type == PT_PTWRITE || !walker->block))
        anchor(walker, 0);
    tell_mark(walker, packet);
}

/* The packets that say how things stand, in a PSB or out of one. */
static void take_status(struct walker *walker, const struct pt_packet *packet)
{
    if (packet->type == PT_MODE_EXEC) {
        walker->width = packet->payload & PT_MODE_LONG      ? PT_64_BITS
                        : packet->payload & PT_MODE_32_BITS ? PT_32_BITS
                                                            : PT_16_BITS;
    } else if (packet->type == PT_PIP) {
        const struct map *page_tables = &walker->graph->world->page_tables;
        uint64_t known = map_get(page_tables, pt_page_table_key(packet->payload));
        if (page_tables->count)
            walker->usual_thread = known ? (uint32_t)known - 1 : 0;
    } else if (pt_clock_take(&walker->clock, packet)) {
        walker->has_new_time = true;
        walker->moves->has_fine_time |= packet->type != PT_TSC;
    } else {
        walker->moves->has_unused_time |= packet->type == PT_MTC || packet->type == PT_CYC;
    }
}

static void overflow(struct walker *walker)
{
    lose_way(walker, PT_GAP_OVERFLOW);
    walker->fup = FUP_RESUMES;
    walker->mark.type = PT_BAD;
}

/* Reads up to the PSBEND, and runs up to the address given. The next piece does all the rest. */
static void take_psb(struct walker *walker, bool is_of_next_piece)
{
    struct pt_packet packet;
    struct pt_packet fup = {0};

    while (packet = pt_packet_read(&walker->reader),
           packet.type > PT_CUT && packet.type != PT_PSB_END && packet.type != PT_OVERFLOW) {
        if (packet.type == PT_FUP)
            fup = packet;
        take_status(walker, &packet);
    }

    /* Erratum BDM70: it may name an address though tracing is only about to go on. */
    if (!walker->block && pt_packet_peek(walker->reader) == PT_TIP_ENABLE)
        fup.extra = 0;

    if (walker->block && fup.extra)
        run_to_address(walker, fup.payload);
    else if (walker->block && packet.type == PT_PSB_END && !walker->is_interrupted)
        lose_way(walker, PT_GAP_MISMATCH);
    walker->caller_count = 0;
    if (is_of_next_piece)
        return;

    if (walker->thread == NO_THREAD)
        update_thread(walker, PT_RUNS_IN_KERNEL);
    if (walker->fup == FUP_RESUMES)
        walker->fup = FUP_INTERRUPTS;
    if (!walker->block && fup.extra && !walker->trace->has_no_branches)
        resume(walker, PT_MOVE_FOUND, fup.payload);
    if (walker->has_new_time && !walker->block)
        anchor(walker, 0);
    if (packet.type == PT_OVERFLOW)
        overflow(walker);
}

static void take_other(struct walker *walker, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_BAD:
        lose_way(walker, PT_GAP_BAD_PACKET);
        pt_packet_skip_damage(&walker->reader);
        break;
    case PT_CUT:
        walker->reader.bytes.next = walker->reader.bytes.end;
        break;
    case PT_TNT:
        take_tnt(walker, packet->payload);
        break;
    case PT_TIP:
        if (packet->extra)
            take_tip(walker, packet->payload);
        else
            lose_way(walker, PT_GAP_MISMATCH);
        break;
    case PT_PSB:
        take_psb(walker, false);
        break;
    case PT_OVERFLOW:
        overflow(walker);
        break;
    case PT_TIP_ENABLE:
        take_enable(walker, packet);
        break;
    case PT_TIP_DISABLE:
        take_disable(walker, packet);
        break;
    case PT_FUP:
        take_fup(walker, packet);
        break;
    case PT_MODE_EXEC:
        /* With event tracing, one tells of each change of the interrupt flag, and where. */
        if (walker->fup == FUP_INTERRUPTS && pt_packet_peek(walker->reader) == PT_FUP)
            walker->fup = FUP_LOCATES;
        take_status(walker, packet);
        break;
    case PT_MODE_TSX:
        if (walker->fup != FUP_RESUMES)
            take_mark(walker, packet, walker->block);
        break;
    case PT_CBR:
        take_status(walker, packet);
        take_mark(walker, packet, false);
        break;
    case PT_STOP:
        take_mark(walker, packet, false);
        walker->moves->ends_trace = walker->trace->ends_at_stop;
        if (walker->moves->ends_trace)
            walker->reader.bytes.next = walker->reader.bytes.end;
        break;
    case PT_PTWRITE ... PT_POWER_EXIT:
        take_mark(walker, packet, packet->owns_fup);
        break;
    default:
        if (packet->owns_fup)
            walker->fup = FUP_LOCATES;
        take_status(walker, packet);
    }
}

static void take_packets(struct walker *walker)
{
    struct bytes *bytes = &walker->reader.bytes;

    while (bytes->next < bytes->end) {
        if (pt_packet_is_short_tnt(&walker->reader, *bytes->next)) {
            take_tnt(walker, *bytes->next++ >> 1);
        } else if (pt_packet_take_plain_tip(&walker->reader)) {
            take_tip(walker, walker->reader.last_address);
        } else if (!*bytes->next) {
            bytes->next++;
        } else {
            struct pt_packet packet = pt_packet_read(&walker->reader);
            take_other(walker, &packet);
        }
    }
}

void pt_walk(struct pt_graph *graph, const struct pt_trace *trace, const struct pt_lane *lane,
             uint32_t thread, const struct pt_piece *piece, struct pt_moves *moves)
{
    const struct pt_world *world = graph->world;
    uint64_t processor = map_get(&world->processor_indexes, lane->cpu);
    struct walker walker = {
        .bits = NO_BITS,
        .reader.bytes = bytes_over(piece->bytes.items, piece->size),
        .moves = moves,
        .graph = graph,
        .wants_blocks = trace->wants_blocks,
        .clock.timing = &trace->timing,
        .trace = trace,
        .switches = processor ? &world->processors.items[processor - 1] : NULL,
        .usual_thread = thread,
        .thread = NO_THREAD,
    };

    moves->list.count = 0;
    moves->run_ends.count = 0;
    moves->has_fine_time = moves->has_unused_time = moves->ends_trace = false;
    take_packets(&walker);

    walker.reader.bytes.end = piece->bytes.items + piece->bytes.count;
    if (!moves->ends_trace && pt_packet_read(&walker.reader).type == PT_PSB)
        take_psb(&walker, true);
    tell_thread(&walker, walker.thread);
    anchor(&walker, 0);
}
