#include "decode/pt/labels.h"

#include "os/files.h"

#include <inttypes.h>

#define BUS_MEGAHERTZ 100

static uint32_t name_missing(struct pt_labels *labels, const struct mapped_file *file)
{
    const char *name = !file                         ? "unmapped"
                       : file->module.path[0] == '[' ? NULL
                                                     : path_base(file->module.path);
    AUTO_FREE char *label = name ? text_format("[%s]", name) : text_copy(file->module.path);
    return symbolizer_label(labels->symbolizer, label);
}

/* Remembered, since the symbolizer asks the file system about a module that has no build id. */
static uint32_t module_of(struct pt_labels *labels, const struct mapped_file *file)
{
    if (!map_get(&labels->modules, (uintptr_t)file))
        map_put(&labels->modules, (uintptr_t)file,
                1 + (uint64_t)symbolizer_module(labels->symbolizer, &file->module));
    return (uint32_t)(map_get(&labels->modules, (uintptr_t)file) - 1);
}

static uint32_t name_routine(void *context, const struct flow_routine *routine)
{
    struct pt_labels *labels = context;
    const struct mapped_file *file = routine ? routine->file : NULL;
    uint32_t function;

    pthread_mutex_lock(&labels->trace->machine.lock);
    if (!routine) {
        function = symbolizer_label(labels->symbolizer, "[system call]");
    } else if (routine->is_missing || !file) {
        function = name_missing(labels, file);
    } else {
        function =
            symbolizer_function(labels->symbolizer, module_of(labels, file), routine->linked);
        if (file->doubt.code)
            diagnostics_add_warning(diagnostics_of(labels->trace->catalog),
                                    message_copy(&file->doubt));
    }
    pthread_mutex_unlock(&labels->trace->machine.lock);
    return function;
}

/* Within a gap, only lost data counts again, and a file that had not been missed before. */
static void count_gap(void *context, const struct flow_move *move, bool is_lost)
{
    struct pt_labels *labels = context;
    const struct mapped_file *file = move->to ? move->to->routine->file : NULL;
    bool is_misfit = move->detail == PT_GAP_MISMATCH && file;
    if (is_lost && move->detail != PT_GAP_MISSING_CODE && move->detail < PT_GAP_OVERFLOW)
        return;
    if (move->detail != PT_GAP_MISSING_CODE && !is_misfit) {
        labels->gaps[move->detail]++;
        return;
    }

    vector_each(missing, &labels->missing) {
        if (missing->file == file && missing->is_misfit == is_misfit) {
            missing->gaps += !is_lost;
            return;
        }
    }
    vector_push(&labels->missing, (struct pt_missing_file){file, is_misfit, 1});
}

static void tell_missing(struct pt_labels *labels, const struct pt_missing_file *missing)
{
    const struct mapped_file *file = missing->file;
    const char *remedy =
        "pass the file that ran with --elf, under the same name, or its machine's with --sysroot";
    struct error why;
    struct message cause;

    if (!file) {
        cause =
            MESSAGE("pt-code-unknown", "code ran at addresses where no file is known to have been");
        remedy = "for a raw trace, pass each binary with --elf FILE@BIAS";
    } else if (missing->is_misfit) {
        cause = MESSAGE("pt-code-mismatch", "the trace does not fit the code of {path}",
                        file->module.path);
    } else if (!file->image && file->module.path[0] != '[' &&
               !image_cache_find(labels->trace->machine.images, &file->module, &why)) {
        cause = MESSAGE("pt-code-missing", "the code of {path} is missing ({reason})",
                        file->module.path, why.cause);

        /* The catalog's modules are what an archive looks for, and says that it lacks. */
        if (!text_after(file->module.path, "//"))
            catalog_add_module(labels->trace->catalog, &file->module);
    } else {
        cause = MESSAGE("pt-code-missing", "the code of {path} is missing", file->module.path);
        if (file == &labels->trace->machine.sideband.kernel_file)
            remedy =
                "pass its vmlinux with --elf, or record where /proc/kcore can be read, as root";
        else if (text_after(file->module.path, "//"))
            remedy = "code that is made at run time is not saved, and cannot be followed";
    }
    diagnostics_add_gaps(diagnostics_of(labels->trace->catalog), cause, remedy, missing->gaps, 0);
}

void pt_labels_finish(struct pt_labels *labels)
{
    static const struct {
        const char *code;
        const char *cause;
        const char *remedy;
    } texts[PT_GAPS] = {
        [PT_GAP_MISMATCH] = {"pt-code-mismatch", "the trace does not fit the code",
                             "check that the binaries are those that ran, at these addresses"},
        [PT_GAP_UNSEEN_CALL] = {"pt-caller-unseen",
                                "a function returned to a caller that a gap hid",
                                "fix the other gaps, or record with --no-return-compression"},
        [PT_GAP_OVERFLOW] = {"pt-overflow", "the processor's trace buffer overflowed",
                             "record fewer timing packets, or less code with --filter"},
        [PT_GAP_BAD_PACKET] = {"pt-bad-packet", "the trace has bytes that are not a packet",
                               "`sonde dump` shows where; decoding went on at the next PSB"},
    };

    symbolizer_finish_lines(labels->symbolizer);
    vector_each(missing, &labels->missing)
        tell_missing(labels, missing);
    for (size_t why = 0; why < PT_GAPS; why++) {
        if (why == PT_GAP_LOSS)
            pt_trace_note_losses(diagnostics_of(labels->trace->catalog), labels->trace->loss_remedy,
                                 labels->gaps[why]);
        else if (labels->gaps[why])
            diagnostics_add_gaps(diagnostics_of(labels->trace->catalog),
                                 MESSAGE(texts[why].code, texts[why].cause), texts[why].remedy,
                                 labels->gaps[why], 0);
    }
}

static char *describe_mark(const struct flow_move *move)
{
    switch (move->detail) {
    case PT_MODE_TSX:
        return text_format("transaction %s", move->value & PT_MODE_ABORTED          ? "aborted"
                                             : move->value & PT_MODE_IN_TRANSACTION ? "begins"
                                                                                    : "committed");
    case PT_CBR:
        return text_format("frequency %" PRIu64 " MHz", move->value * BUS_MEGAHERTZ);
    case PT_STOP:
        return text_copy("tracing stopped: a stop range was reached");
    case PT_EXEC_STOP:
        return text_copy("execution stopped");
    case PT_PTWRITE:
        return text_format("ptwrite 0x%" PRIx64, move->value);
    default:
        return text_format("%s 0x%" PRIx64, pt_packet_name(move->detail), move->value);
    }
}

struct flow_source pt_labels_start(struct pt_labels *labels, struct pt_trace *trace,
                                   uint64_t origin)
{
    bool is_scaled = trace->type->unit == UNIT_NANOSECONDS;

    labels->trace = trace;
    labels->symbolizer = symbolizer_create(trace->catalog, trace->machine.images);
    symbolizer_adopt(labels->symbolizer);
    trace->machine.symbolizer = labels->symbolizer;
    if (trace->ignores_lines)
        symbolizer_defer_lines(labels->symbolizer);

    return (struct flow_source){
        .context = labels,
        .name = name_routine,
        .count_gap = count_gap,
        .describe_mark = describe_mark,
        .lock = &trace->machine.lock, /* a sink may use the images, which workers are adding to */
        .wants_steps = trace->wants_steps,
        .counts_instructions = trace->type->unit == UNIT_INSTRUCTIONS,
        .origin = origin,
        .multiplier = is_scaled ? trace->timing.multiplier : 1,
        .shift = is_scaled ? (unsigned)trace->timing.shift : 0,
    };
}

void pt_labels_free(struct pt_labels *labels)
{
    vector_free(&labels->missing);
    map_free(&labels->modules);
    symbolizer_free(labels->symbolizer);
}
