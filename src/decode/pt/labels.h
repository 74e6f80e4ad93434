/* Puts what the flow decoder found into words: functions, gaps and marks. */
#ifndef DECODE_PT_LABELS_H
#define DECODE_PT_LABELS_H

#include "decode/pt/flow_decoder.h"

struct pt_missing_file {
    const struct mapped_file *file; /* or null */
    bool is_misfit;                 /* it is there, but is likely another build */
    uint64_t gaps;
};

struct pt_labels {
    struct pt_trace *trace;
    struct symbolizer *symbolizer;
    struct map modules; /* from a mapped file to 1 + its id in the catalog */
    uint64_t gaps[PT_GAPS];
    VECTOR(struct pt_missing_file) missing;
    bool has_guessed_frame;
    bool has_guessed_fiber;
};

/* Sets the routine's `function`. */
void pt_labels_name(struct pt_labels *labels, struct flow_routine *routine);

void pt_labels_count_gap(struct pt_labels *labels, const struct flow_move *move);

/* Whether a gap has been counted for the want of this file, which may be null. */
bool pt_labels_has_missed(const struct pt_labels *labels, const struct mapped_file *file);

/* Reports the gaps that were counted, and the guesses. */
void pt_labels_tell_gaps(struct pt_labels *labels);

/* For the caller to free. */
char *pt_labels_mark(const struct flow_move *move);

#endif
