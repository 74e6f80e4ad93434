#include "decode/qemu/block_totals.h"

/* Code with no symbol has a routine for each block, and so would have as many rows. */
#define UNNAMED_LABEL "[unnamed]"

uint32_t qemu_function_of(struct symbolizer *symbolizer, const struct flow_routine *routine)
{
    if (routine->file)
        return symbolizer_function_in(symbolizer, (struct image *)routine->file, routine->linked);
    return symbolizer_address(symbolizer, routine->linked);
}

static uint32_t function_of_piece(struct symbolizer *symbolizer, const struct qemu_piece *piece)
{
    struct flow_routine *routine = piece->block.routine;

    if (!routine->is_named)
        return symbolizer_label(symbolizer, UNNAMED_LABEL);
    if (!routine->function)
        routine->function = 1 + qemu_function_of(symbolizer, routine);
    return routine->function - 1;
}

static void end_function(struct batcher *output, uint64_t instructions, uint64_t time)
{
    uint64_t values[] = {[SUMMARY_SELF] = instructions};

    batcher_add_detailed(output, EVENT_SUMMARY, 0, time,
                         &(struct detail){DETAIL_SUMMARY, values, COUNT_OF(values)});
    batcher_add(output, EVENT_POP, 0, time);
}

void block_totals_tell(struct block_totals *totals, const struct qemu_translations *translations,
                       struct symbolizer *symbolizer, uint64_t now, struct batcher *output)
{
    uint64_t instructions = 0;
    uint32_t open = 0;

    vector_each(index, &totals->counted) {
        const struct qemu_piece *piece = translations->pieces.items[*index];
        const struct flow_block *block = &piece->block;
        uint32_t function = function_of_piece(symbolizer, piece);
        uint64_t values[BLOCK_VALUES] = {
            [BLOCK_SIZE] = block->size, [BLOCK_RUNS] = totals->runs.items[*index]};

        if (instructions && function != open) {
            end_function(output, instructions, totals->since);
            instructions = 0;
        }
        if (!instructions)
            batcher_add(output, EVENT_PUSH, function, totals->since);
        if (block->routine->is_named)
            batcher_add_detailed(output, EVENT_BLOCK, block->offset, totals->since,
                                 &(struct detail){DETAIL_BLOCK, values, BLOCK_VALUES});

        open = function;
        instructions += values[BLOCK_RUNS] * block->instructions;
        totals->runs.items[*index] = 0;
    }
    if (instructions)
        end_function(output, instructions, totals->since);
    totals->counted.count = 0;
    totals->since = now;
}

void block_totals_free(struct block_totals *totals)
{
    vector_free(&totals->runs);
    vector_free(&totals->counted);
}
