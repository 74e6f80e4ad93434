#include "decode/qemu/processor.h"

#include "decode/flow/transitions.h"

/* Moves wait until this many more have come, as those may show which task has resumed. */
#define MOVES_AHEAD 512

/* Words come from another core, so they are asked for this far ahead. */
#define WORDS_AHEAD 256

/* In instructions. It bounds what a ring or a killed recorder lacks, and a move's own count. */
#define CHECKPOINT_PERIOD (1U << 26)

static void follow_moves(struct qemu_decoder *decoder, size_t kept)
{
    struct qemu_processor *processor = decoder->current;
    size_t count = processor->move_count - kept;

    call_stacks_follow(decoder->stacks, processor->moves, count,
                       processor->moves + processor->move_count);
    if (kept)
        memmove(processor->moves, processor->moves + count, kept * sizeof(*processor->moves));
    processor->move_count = kept;
}

static ALWAYS_INLINE void add_move(struct qemu_decoder *decoder, struct flow_move move)
{
    struct qemu_processor *processor = decoder->current;
    struct flow_move *added = &processor->moves[processor->move_count++];

    /* A copy of the whole would have to wait for the stores of its parts. */
    added->instructions = (uint32_t)(processor->instructions - processor->moved);
    added->kind = move.kind;
    added->detail = move.detail;
    added->from = move.from;
    added->to = move.to;
    processor->moved = processor->instructions;
    if (UNLIKELY(processor->move_count == QEMU_MOST_MOVES))
        follow_moves(decoder, MOVES_AHEAD);
}

static void tell_totals(struct qemu_decoder *decoder)
{
    struct qemu_processor *processor = decoder->current;

    vector_each(index, &processor->totals.counted) {
        const struct qemu_piece *piece = decoder->translations.pieces.items[*index];
        uint64_t count = processor->totals.runs.items[*index] * piece->block.instructions;

        decoder->instructions += count;
        if (piece->different)
            map_add(&decoder->different, (uintptr_t)piece->different, count);
        else if (!piece->block.routine->is_named)
            decoder->unnamed += count;
    }
    block_totals_tell(&processor->totals, &decoder->translations, decoder->plan.symbolizer,
                      processor->instructions, &decoder->blocks_output);
}

static void pass_checkpoint(struct qemu_decoder *decoder)
{
    add_move(decoder, (struct flow_move){.kind = FLOW_MOVE_NONE});
    tell_totals(decoder);
    decoder->current->checkpoint = decoder->current->instructions + CHECKPOINT_PERIOD;
}

static void attend_to_phases(struct qemu_decoder *decoder, const struct qemu_piece *piece)
{
    struct qemu_processor *processor = decoder->current;

    follow_moves(decoder, 0);

    struct phase_moment moment = {piece, processor->instructions,
                                  call_stacks_place(decoder->stacks), processor->handlers.count,
                                  .pid = processor->pid};
    if (moment.handlers && vector_last(&processor->handlers)->depth + 1 == moment.place.depth)
        moment.handler = vector_last(&processor->handlers)->serial;

    if (phase_runs_arrive(&processor->runs, &decoder->phases, &moment, decoder->plan.catalog)) {
        tell_totals(decoder);
        decoder->is_done = wanted_phases_are_done(&decoder->phases);
    }
    decoder->is_done |= (piece->landmarks & decoder->stop) != 0;
}

/* A boot loader's frames, or those before a reset, are not the callers of what comes after. */
static bool starts_afresh(const struct flow_block *from, const struct flow_block *to,
                          enum flow_move_kind kind)
{
    return to->routine->starts_program && !to->offset && to->routine != from->routine &&
           (kind == FLOW_MOVE_JUMP || kind == FLOW_MOVE_TRAP ||
            from->routine->file != to->routine->file) &&
           kind != FLOW_MOVE_RESUME;
}

static void note_trap(struct qemu_decoder *decoder, const struct flow_block *from,
                      struct flow_block *to)
{
    bool is_asked_for = from->ending == FLOW_ENDS_IN_FAR_CALL;

    /* In user mode, a system call that goes elsewhere may be the end of a signal's handler. */
    decoder->interrupts += !is_asked_for;
    if (!(to->traits & BLOCK_IS_VECTOR) && (decoder->translations.is_system || !is_asked_for))
        qemu_translations_note_vector(&decoder->translations, to);
}

/* Adds the moves that lead to a piece. Returns false if there are none. */
static inline bool add_transition(struct qemu_decoder *decoder, struct qemu_piece *piece,
                                  enum flow_move_kind kind)
{
    struct flow_block *from = &decoder->current->last->block;
    struct flow_block *to = &piece->block;

    if (UNLIKELY(starts_afresh(from, to, kind))) {
        add_move(decoder, (struct flow_move){.kind = FLOW_MOVE_ENABLE, .to = to});
    } else if (kind != FLOW_MOVE_NONE) {
        if (UNLIKELY(kind == FLOW_MOVE_TRAP))
            note_trap(decoder, from, to);
        add_move(decoder, (struct flow_move){.kind = (uint8_t)kind, .from = from, .to = to});
    } else if (from->ending == FLOW_ENDS_IN_INDIRECT_JUMP &&
               (from->traits & BLOCK_LOADS_STACK || !from->routine->is_named)) {
        add_move(decoder,
                 (struct flow_move){.kind = FLOW_MOVE_JUMP, .detail = 1, .from = from, .to = to});
    } else {
        if (piece->is_plain)
            from->quick[to->address != flow_block_end(from)] = to;
        return false;
    }
    return true;
}

static inline void count_piece(struct qemu_processor *processor, struct qemu_piece *piece)
{
    if (UNLIKELY(processor->runs.count))
        phase_runs_pass(&processor->runs, piece);
    block_totals_add(&processor->totals, piece);
    processor->instructions += piece->block.instructions;
    processor->last = piece;
}

/* `kind` is that of the transition to the first. */
static inline void run_pieces(struct qemu_decoder *decoder, struct qemu_piece *piece,
                              enum flow_move_kind kind)
{
    struct qemu_processor *processor = decoder->current;

    for (;;) {
        bool has_moved = true;
        if (LIKELY(processor->last))
            has_moved = add_transition(decoder, piece, kind);
        else
            add_move(decoder, (struct flow_move){.kind = FLOW_MOVE_ENABLE, .to = &piece->block});

        if (UNLIKELY(piece->landmarks || (has_moved && processor->runs.count))) {
            attend_to_phases(decoder, piece);
            if (decoder->is_done)
                return;
        }
        if (UNLIKELY(piece->block.traits & BLOCK_LOADS_STACK))
            add_move(decoder, (struct flow_move){.kind = FLOW_MOVE_STACK, .from = &piece->block});

        count_piece(processor, piece);
        if (LIKELY(!piece->following))
            return;
        kind = flow_transition(&piece->block, &piece->following->block);
        piece = piece->following;
    }
}

/* Runs a translation, less the instructions at its end that never began. */
static void run_translation(struct qemu_decoder *decoder, uint32_t index, uint32_t missing)
{
    struct qemu_translations *translations = &decoder->translations;
    const struct qemu_piece *last = decoder->current->last;
    struct qemu_piece *piece = translations->firsts.items[index];

    if (UNLIKELY(missing))
        piece = qemu_translations_part(translations, index, 0,
                                       translations->list.items[index].instructions - missing);

    enum flow_move_kind kind =
        last ? flow_transition(&last->block, &piece->block) : FLOW_MOVE_FOUND;

    /*
     * QEMU begins an instruction again for each round of x86's REP, and for reasons of its own,
     * such as a write to a page of code. It counts once.
     */
    if (UNLIKELY(kind == FLOW_MOVE_TRAP) && flow_is_retry(&last->block, &piece->block)) {
        uint32_t rest = translations->list.items[index].instructions - missing - 1;
        if (!rest)
            return;

        piece = qemu_translations_part(translations, index, 1, rest);
        kind = flow_transition(&last->block, &piece->block);
    }
    run_pieces(decoder, piece, kind);
}

static void skip_words(struct qemu_decoder *decoder)
{
    struct qemu_processor *processor = decoder->current;

    if (processor->last && !decoder->is_done)
        add_move(decoder, (struct flow_move){.kind = FLOW_MOVE_DISABLE});
    vector_each(run, &processor->runs)
        run->phase->was_paused = true;
    processor->last = NULL;
    processor->held = 0;
}

/* False if it is no cut of the block that is held. */
static bool take_cut(struct qemu_decoder *decoder, uint32_t word)
{
    uint32_t held = decoder->current->held;
    uint32_t missing = word - QEMU_WORD_CUT;

    if (word < QEMU_WORD_CUT || word == QEMU_WORD_END)
        return false;
    if (held && missing >= decoder->translations.list.items[held - 1].instructions)
        return false;

    if (held)
        run_translation(decoder, held - 1, missing);
    decoder->current->held = 0;
    return true;
}

/* The move of a plain call or return, or FLOW_MOVE_TRAP where it takes a closer look to tell. */
static inline enum flow_move_kind plain_move(const struct flow_block *from,
                                             const struct qemu_piece *piece)
{
    const struct flow_block *to = &piece->block;

    if (!piece->is_plain || to->traits & BLOCK_IS_VECTOR || to->address == flow_block_end(from))
        return FLOW_MOVE_TRAP;
    if (from->ending == FLOW_ENDS_IN_RETURN)
        return FLOW_MOVE_RETURN;
    return from->ending == FLOW_ENDS_IN_CALL && from->target == to->address && !to->offset
               ? FLOW_MOVE_CALL
               : FLOW_MOVE_TRAP;
}

/*
 * Takes the words that need nothing rare, with the processor's state in registers, and returns the
 * rest. There must be a last piece, and a word that is held.
 */
static ALWAYS_INLINE const uint32_t *take_plain(struct qemu_decoder *decoder, const uint32_t *word,
                                                const uint32_t *end, bool is_in_phase)
{
    struct qemu_processor *processor = decoder->current;
    struct qemu_piece *const *firsts = decoder->translations.firsts.items;
    size_t known = decoder->translations.firsts.count;
    struct flow_move *move = processor->moves + processor->move_count;
    struct qemu_piece *last = processor->last;
    uint64_t *runs = processor->totals.runs.items;
    size_t counted = processor->totals.runs.count;
    uint64_t instructions = processor->instructions;
    uint64_t checkpoint = processor->checkpoint;
    uint32_t held = processor->held;

    for (; word < end && *word - 1 < known && instructions < checkpoint; held = *word++) {
        struct qemu_piece *piece = firsts[held - 1];

        memory_will_read(word, WORDS_AHEAD * sizeof(*word));
        if (UNLIKELY(piece->index >= counted || !runs[piece->index]))
            break;

        if ((last->block.quick[0] != &piece->block) & (last->block.quick[1] != &piece->block)) {
            enum flow_move_kind kind =
                is_in_phase ? FLOW_MOVE_TRAP : plain_move(&last->block, piece);
            if (UNLIKELY(kind == FLOW_MOVE_TRAP || move + 1 == processor->moves + QEMU_MOST_MOVES))
                break;

            move->instructions = (uint32_t)(instructions - processor->moved);
            move->kind = (uint8_t)kind;
            move->detail = 0;
            move->from = &last->block;
            move++->to = &piece->block;
            processor->moved = instructions;
        }
        if (is_in_phase && piece->moves_stack)
            phase_runs_pass(&processor->runs, piece);

        runs[piece->index]++;
        instructions += piece->block.instructions;
        last = piece;
    }

    processor->move_count = (size_t)(move - processor->moves);
    processor->last = last;
    processor->instructions = instructions;
    processor->held = held;
    return word;
}

static bool is_of_task(uint32_t word)
{
    return word >= QEMU_WORD_TASK && word != QEMU_WORD_END;
}

/* It comes from within the block that is held, and is dated at that block's start. */
static bool take_task_news(struct qemu_decoder *decoder, uint32_t word)
{
    follow_moves(decoder, 0);
    return task_news_take(&decoder->tasks, word, decoder->current->instructions);
}

/* No handler is seen to end in a pause, so a switch takes effect at once. */
static void skip_task_news(struct qemu_decoder *decoder, uint32_t word)
{
    struct task_news *tasks = &decoder->tasks;
    struct qemu_processor *processor = decoder->current;
    if (!take_task_news(decoder, word))
        return;

    task_tracks_switch(&tasks->tracks, tasks->chosen, processor->instructions);
    call_stacks_move(decoder->stacks, task_news_track(tasks, processor->tracks[QEMU_CALLS]));
}

/* False if it makes no sense, or is QEMU_WORD_END. */
static bool take_word(struct qemu_decoder *decoder, uint32_t word)
{
    struct qemu_processor *processor = decoder->current;
    uint32_t held = processor->held;

    if (processor->instructions >= processor->checkpoint)
        pass_checkpoint(decoder);
    if (word - 1 >= decoder->translations.firsts.count)
        return is_of_task(word) ? take_task_news(decoder, word) : take_cut(decoder, word);

    processor->held = word;
    if (held)
        run_translation(decoder, held - 1, 0);
    return true;
}

size_t qemu_processor_take(struct qemu_decoder *decoder, const uint32_t *words, size_t count)
{
    struct qemu_processor *processor = decoder->current;
    const uint32_t *end = words + count;
    const uint32_t *word = words;

    if (decoder->is_paused) {
        skip_words(decoder);
        for (; word < end && *word != QEMU_WORD_END; word++) {
            if (is_of_task(*word))
                skip_task_news(decoder, *word);
        }
        return (size_t)(word - words);
    }

    while (word < end && take_word(decoder, *word)) {
        word++;
        if (decoder->is_done)
            return count;
        if (processor->last && processor->held)
            word = processor->runs.count ? take_plain(decoder, word, end, true)
                                         : take_plain(decoder, word, end, false);
    }
    return (size_t)(word - words);
}

void qemu_processor_flush(struct qemu_decoder *decoder)
{
    add_move(decoder, (struct flow_move){.kind = FLOW_MOVE_NONE});
    follow_moves(decoder, 0);
    tell_totals(decoder);
    task_tracks_catch_up(&decoder->tasks.tracks, decoder->current->instructions);
}

void qemu_processor_end(struct qemu_decoder *decoder)
{
    struct qemu_processor *processor = decoder->current;

    if (processor->held && !decoder->is_done && !decoder->is_paused)
        run_translation(decoder, processor->held - 1, 0);
    qemu_processor_flush(decoder);
    if (decoder->tasks.table) {
        call_stacks_move(decoder->stacks, processor->tracks[QEMU_CALLS]);
        task_tracks_finish(&decoder->tasks.tracks, processor->instructions);
    }
    phase_runs_cut(&processor->runs, processor->instructions, decoder->plan.catalog);
}
