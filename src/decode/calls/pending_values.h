/*
 * Values that a probe has recorded, until the enter or the leave that they belong to. That is the
 * next at their stack position, though a signal handler's events may come between.
 */
#ifndef DECODE_CALLS_PENDING_VALUES_H
#define DECODE_CALLS_PENDING_VALUES_H

#include "core/layout.h"
#include "decode/calls/frames.h"
#include "symbols/signatures/signature.h"

struct pending_value {
    uint64_t position;
    uint64_t since; /* when the probe began to take it */
    uint64_t bits;
    unsigned ordinal;
    enum sonde_string string;
    char text[(SONDE_TEXT_WORDS - SONDE_VALUE_TEXT) * sizeof(uint64_t) + 1];
};

typedef VECTOR(struct pending_value) pending_value_list;

/* The probe's clock as it began, from a SONDE_RECORD_VALUE's own reading and its first field. */
uint64_t pending_values_start_ticks(uint64_t ticks, uint64_t head);

/* Takes all SONDE_TEXT_WORDS fields of such a record. */
void pending_values_add(pending_value_list *values, const uint64_t *fields, uint64_t since,
                        struct diagnostics *diagnostics);

/* When the probe began on the first value of this move; UINT64_MAX if it has none. */
uint64_t pending_values_since(const pending_value_list *values, const struct probe_move *move);

/*
 * Gives a move's values to the batcher's last event, if that is the move's and there is a
 * signature. Forgets them either way, with any that the move shows to be stale.
 */
void pending_values_attach(pending_value_list *values, const struct probe_move *move,
                           const struct signature *signature, struct batcher *output);

#endif
