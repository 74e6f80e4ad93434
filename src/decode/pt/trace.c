#include "decode/pt/trace.h"

#include "decode/format.h"

#include <unistd.h>

struct pt_trace *pt_trace_for_file(const struct format_input *input)
{
    struct pt_trace *trace = memory_new(struct pt_trace);

    trace->path = input->path;
    trace->catalog = catalog_create();
    trace->type = catalog_add_type(
        trace->catalog, track_type_timed(TRACK_INSTRUCTIONS, "pt", UNIT_NANOSECONDS, HAS_TRACE));
    trace->loss_remedy = "copy the files again, or capture once more";
    trace->unit = input->unit;
    trace->wants_blocks = input->wants_blocks || (input->shows_inlined && !input->wants_steps);
    trace->wants_steps = input->wants_steps;
    trace->ignores_lines = input->ignores_lines && !input->shows_inlined;
    pt_machine_start(&trace->machine, input->images, &trace->timing);
    return trace;
}

struct pt_trace *pt_trace_for_recording(const struct raw_recording *recording)
{
    struct pt_trace *trace = memory_new(struct pt_trace);

    trace->path = recording->path;
    trace->catalog = recording->catalog;
    trace->type = recording->type;
    trace->type->capabilities = HAS_TRACE;
    trace->recording = recording;
    trace->ends_at_stop = true;
    trace->loss_remedy = PT_BUFFER_REMEDY;
    trace->unit = recording->unit;
    trace->wants_blocks =
        recording->wants_blocks || (recording->shows_inlined && !recording->wants_steps);
    trace->wants_steps = recording->wants_steps;
    trace->ignores_lines = recording->ignores_lines && !recording->shows_inlined;
    pt_machine_start(&trace->machine, recording->images, &trace->timing);
    return trace;
}

void pt_trace_free(struct pt_trace *trace)
{
    vector_each(buffer, &trace->buffers)
        vector_free(&buffer->extents);
    vector_free(&trace->buffers);
    vector_free(&trace->memory);
    vector_each(descriptor, &trace->descriptors)
        close(*descriptor);
    vector_free(&trace->descriptors);
    pt_machine_free(&trace->machine);
    if (!trace->recording)
        catalog_free(trace->catalog);
    free(trace->only_name);
    free(trace);
}

struct pt_buffer *pt_trace_buffer(struct pt_trace *trace, uint32_t cpu, uint32_t tid)
{
    vector_each(buffer, &trace->buffers) {
        if (buffer->cpu == cpu && buffer->tid == tid)
            return buffer;
    }
    vector_push(&trace->buffers, (struct pt_buffer){.cpu = cpu, .tid = tid});
    return vector_last(&trace->buffers);
}

void pt_trace_note_losses(struct diagnostics *diagnostics, const char *remedy, uint64_t count)
{
    if (count)
        diagnostics_add_gaps(
            diagnostics, MESSAGE(GAP_PT_DATA_LOST, "trace data was lost before it could be saved"),
            remedy, count, 0);
}

bool pt_trace_take_aux_flags(struct diagnostics *diagnostics, uint64_t flags)
{
    if (flags & PERF_AUX_FLAG_PARTIAL)
        diagnostics_warn(diagnostics, "pt-holes",
                         "the kernel left holes in the trace, as it does on some processors while "
                         "a virtual machine runs; a larger buffer will not prevent those");
    return flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
}

void pt_trace_note_lost_records(struct diagnostics *diagnostics, uint64_t count)
{
    if (count)
        diagnostics_add_gaps(diagnostics,
                             MESSAGE(GAP_PT_SIDEBAND_LOST,
                                     "the kernel dropped records of mappings and context switches"),
                             "trace fewer processes, or on a quieter machine", 1, count);
}
