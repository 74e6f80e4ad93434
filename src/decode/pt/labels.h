/* Puts what the flow decoder found into words: functions, gaps and marks. */
#ifndef DECODE_PT_LABELS_H
#define DECODE_PT_LABELS_H

#include "decode/flow/call_stack.h"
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
};

/* Returns what the call stacks need of the trace, whose times count from the tick `origin`. */
struct flow_source pt_labels_start(struct pt_labels *labels, struct pt_trace *trace,
                                   uint64_t origin);

/* Reports the gaps that were counted, and fills in any source lines that are missing. */
void pt_labels_finish(struct pt_labels *labels);

void pt_labels_free(struct pt_labels *labels);

#endif
