/* The text files that simple-pt writes beside its traces. */
#ifndef DECODE_PT_FORMATS_SIMPLE_PT_H
#define DECODE_PT_FORMATS_SIMPLE_PT_H

#include "decode/pt/trace.h"

/* Each takes a text that text_normalise() has seen, and cuts it up. */
void pt_simple_take_sideband(struct pt_trace *trace, char *text);
void pt_simple_take_cpuid(struct pt_timing *timing, char *text);

/* Whether a line is one that PREFIX.sideband could start with. */
bool pt_simple_is_sideband(const char *line);

/* Decodes every dump in a kernel log into the trace's memory, a buffer for each processor. */
void pt_simple_take_log(struct pt_trace *trace, char *text);

#define PT_LOG_START "PT DUMP START"

#endif
