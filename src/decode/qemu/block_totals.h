/* How often a processor has run each piece of code, since that was last told. */
#ifndef DECODE_QEMU_BLOCK_TOTALS_H
#define DECODE_QEMU_BLOCK_TOTALS_H

#include "decode/qemu/translations.h"
#include "model/batcher.h"
#include "symbols/symbolizer.h"

/* All zero is an empty one. */
struct block_totals {
    VECTOR(uint64_t) runs; /* by piece */
    id_list counted;       /* the pieces that have any */
    uint64_t since;
};

static inline void block_totals_add(struct block_totals *totals, const struct qemu_piece *piece)
{
    if (UNLIKELY(piece->index >= totals->runs.count))
        vector_reach(&totals->runs, piece->index);
    if (UNLIKELY(!totals->runs.items[piece->index]++))
        vector_push(&totals->counted, piece->index);
}

/* The catalog's function for a routine of a piece. */
uint32_t qemu_function_of(struct symbolizer *symbolizer, const struct flow_routine *routine);

/*
 * Gives each function a push, its blocks, a summary and a pop, and starts anew. All are dated at
 * the start of the interval, so they fall in just the phases that the interval does.
 */
void block_totals_tell(struct block_totals *totals, const struct qemu_translations *translations,
                       struct symbolizer *symbolizer, uint64_t now, struct batcher *output);

void block_totals_free(struct block_totals *totals);

#endif
