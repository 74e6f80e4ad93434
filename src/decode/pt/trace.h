/* What every kind of file is turned into: buffers of packets, their clock, and their machine. */
#ifndef DECODE_PT_TRACE_H
#define DECODE_PT_TRACE_H

#include "decode/pt/machine_state.h"
#include "file/raw.h"
#include "model/stream.h"

#include <stdio.h>

#define PT_BUFFER_REMEDY "record with a larger --buffer, or with --ring"

/* Some of a buffer's bytes: a chunk of a recording, or else part of a file or of `memory`. */
struct pt_extent {
    const struct raw_chunk *chunk;
    int descriptor; /* or -1 */
    uint64_t offset;
    uint64_t size;
    bool follows_loss;
};

/* All the packets that went through one trace buffer: a processor's, or a thread's. */
struct pt_buffer {
    uint32_t cpu; /* or PERF_NO_ID */
    uint32_t tid; /* or PERF_NO_ID */
    VECTOR(struct pt_extent) extents;
};

struct pt_trace {
    const char *path; /* for messages */
    struct catalog *catalog;
    struct track_type *type;
    const struct raw_recording *recording; /* owns the catalog; null for another tool's file */

    VECTOR(struct pt_buffer) buffers;
    byte_buffer memory;
    VECTOR(int) descriptors; /* that are its own to close */
    const char *loss_remedy;
    struct pt_timing timing;
    struct pt_machine machine;

    enum unit unit; /* what --unit asks for, or UNITS */
    bool wants_blocks;
    bool wants_steps;
    bool ignores_lines;
    bool has_no_branches;
    bool ends_at_stop; /* every buffer does, at the first TraceStop packet */
    char *only_name;   /* of the threads to keep; null for all */
};

struct format_input;

struct pt_trace *pt_trace_for_file(const struct format_input *input);
struct pt_trace *pt_trace_for_recording(const struct raw_recording *recording);
void pt_trace_free(struct pt_trace *trace);

/* Adds the buffer if it is new. Valid until the next call. */
struct pt_buffer *pt_trace_buffer(struct pt_trace *trace, uint32_t cpu, uint32_t tid);

/* Notes that the kernel dropped this many sideband records, which may be none. */
void pt_trace_note_lost_records(struct diagnostics *diagnostics, uint64_t count);

/* Notes places where trace data was lost, of which there may be none. */
void pt_trace_note_losses(struct diagnostics *diagnostics, const char *remedy, uint64_t count);

/* Whether a PERF_RECORD_AUX's flags tell of a loss. One that no buffer would mend is explained. */
bool pt_trace_take_aux_flags(struct diagnostics *diagnostics, uint64_t flags);

/* These two take over the trace. If it is null they fail, leaving the error as it is. */
struct stream *pt_trace_decode(struct pt_trace *trace, struct error *error);
bool pt_trace_list(struct pt_trace *trace, FILE *output);

#endif
