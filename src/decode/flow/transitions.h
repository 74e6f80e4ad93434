/*
 * For a source that sees every block, and is not told how one led to the next: the move that two
 * blocks in a row stand for. A block that the one before cannot lead to is an exception's handler.
 */
#ifndef DECODE_FLOW_TRANSITIONS_H
#define DECODE_FLOW_TRANSITIONS_H

#include "decode/flow/moves.h"

#define FLOW_PAGE_SIZE 4096

static inline bool flow_block_is_at(const struct flow_block *block, uint64_t address)
{
    return block->address == address ||
           ((block->traits & (BLOCK_MAY_BE_ALIAS | BLOCK_IS_VECTOR)) == BLOCK_MAY_BE_ALIAS &&
            (block->address - address) % FLOW_PAGE_SIZE == 0);
}

/* Whether `to` starts with the instruction that `from` ended with, as it does after a fault. */
static inline bool flow_is_retry(const struct flow_block *from, const struct flow_block *to)
{
    return to->address == flow_block_end(from) - from->last_size;
}

/* Code with no symbol counts as one function, until it makes a call. */
static inline enum flow_move_kind flow_jump_kind(const struct flow_block *from,
                                                 const struct flow_block *to)
{
    bool stays =
        from->routine == to->routine || (!from->routine->is_named && !to->routine->is_named);

    return stays ? FLOW_MOVE_NONE : FLOW_MOVE_JUMP;
}

static inline enum flow_move_kind flow_call_kind(const struct flow_block *from,
                                                 const struct flow_block *to)
{
    return from->routine == to->routine && to->offset ? FLOW_MOVE_LOCAL_CALL : FLOW_MOVE_CALL;
}

static inline enum flow_move_kind flow_transition(const struct flow_block *from,
                                                  const struct flow_block *to)
{
    bool is_vector = to->traits & BLOCK_IS_VECTOR;

    /* A Thumb block may begin after the IT that makes its branch conditional. */
    if (to->address == flow_block_end(from) &&
        (from->traits & BLOCK_IS_CONDITIONAL ||
         (from->routine == to->routine && from->ending != FLOW_ENDS_IN_FAR_RETURN)))
        return flow_jump_kind(from, to);

    switch (from->ending) {
    case FLOW_ENDS_IN_CALL:
        return flow_block_is_at(to, from->target) ? flow_call_kind(from, to) : FLOW_MOVE_TRAP;
    case FLOW_ENDS_IN_RETURN:
        return is_vector ? FLOW_MOVE_TRAP : FLOW_MOVE_RETURN;
    case FLOW_ENDS_IN_INDIRECT_CALL:
        return is_vector ? FLOW_MOVE_TRAP : flow_call_kind(from, to);
    case FLOW_ENDS_IN_INDIRECT_JUMP:
        return is_vector ? FLOW_MOVE_TRAP : flow_jump_kind(from, to);
    case FLOW_ENDS_IN_FAR_RETURN:
        return FLOW_MOVE_RESUME;
    case FLOW_ENDS_IN_JUMP:
        return flow_block_is_at(to, from->target) ? flow_jump_kind(from, to) : FLOW_MOVE_TRAP;
    case FLOW_ENDS_IN_CONDITION:
        return flow_block_is_at(to, from->target) || flow_block_is_at(to, flow_block_end(from))
                   ? flow_jump_kind(from, to)
                   : FLOW_MOVE_TRAP;
    default:
        return flow_block_is_at(to, flow_block_end(from)) ? flow_jump_kind(from, to)
                                                          : FLOW_MOVE_TRAP;
    }
}

#endif
