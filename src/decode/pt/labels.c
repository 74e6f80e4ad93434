#include "decode/pt/labels.h"

#include "os/files.h"

#include <inttypes.h>

#define BUS_MEGAHERTZ 100

static uint32_t name_missing(struct pt_labels *labels, const struct mapped_file *file)
{
    const char *name = !file                         ? "unmapped"
                       : file->module.path[0] == '[' ? NULL
                                                     : path_base(file->module.path);
    char *label = name ? text_format("[%s]", name) : text_copy(file->module.path);
    uint32_t function = symbolizer_label(labels->symbolizer, label);

    free(label);
    return function;
}

/* Remembered, since the symbolizer asks the file system about a module that has no build id. */
static uint32_t module_of(struct pt_labels *labels, const struct mapped_file *file)
{
    if (!map_get(&labels->modules, (uintptr_t)file))
        map_put(&labels->modules, (uintptr_t)file,
                1 + (uint64_t)symbolizer_module(labels->symbolizer, &file->module));
    return (uint32_t)(map_get(&labels->modules, (uintptr_t)file) - 1);
}

void pt_labels_name(struct pt_labels *labels, struct flow_routine *routine)
{
    struct pt_machine *machine = &labels->trace->machine;

    pthread_mutex_lock(&machine->lock);
    if (routine->is_missing || !routine->file) {
        routine->function = 1 + name_missing(labels, routine->file);
    } else {
        uint32_t module = module_of(labels, routine->file);
        routine->function = 1 + symbolizer_function(labels->symbolizer, module, routine->linked);
        if (routine->file->doubt.code)
            diagnostics_add_warning(diagnostics_of(labels->trace->catalog),
                                    message_copy(&routine->file->doubt));
    }
    pthread_mutex_unlock(&machine->lock);
}

void pt_labels_count_gap(struct pt_labels *labels, const struct flow_move *move)
{
    const struct mapped_file *file = move->to ? move->to->routine->file : NULL;
    bool is_misfit = move->detail == PT_GAP_MISMATCH && file;
    if (move->detail != PT_GAP_MISSING_CODE && !is_misfit) {
        labels->gaps[move->detail]++;
        return;
    }

    vector_each(missing, &labels->missing) {
        if (missing->file == file && missing->is_misfit == is_misfit) {
            missing->gaps++;
            return;
        }
    }
    vector_push(&labels->missing, (struct pt_missing_file){file, is_misfit, 1});
}

bool pt_labels_has_missed(const struct pt_labels *labels, const struct mapped_file *file)
{
    vector_each(missing, &labels->missing) {
        if (missing->file == file && !missing->is_misfit)
            return true;
    }
    return false;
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

void pt_labels_tell_gaps(struct pt_labels *labels)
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
                                "mend the other gaps, or record with --no-return-compression"},
        [PT_GAP_OVERFLOW] = {"pt-overflow", "the processor's trace buffer overflowed",
                             "record fewer timing packets, or less code with --filter"},
        [PT_GAP_BAD_PACKET] = {"pt-bad-packet", "the trace has bytes that are no packet",
                               "`sonde dump` shows where; decoding went on at the next PSB"},
    };

    if (labels->has_guessed_frame)
        diagnostics_warn(
            diagnostics_of(labels->trace->catalog), "pt-frame-guessed",
            "an exception or longjmp landed in a function that had recursed; a trace does not say "
            "in which of its calls, so the innermost was assumed, and totals may be off");
    if (labels->has_guessed_fiber)
        diagnostics_warn(diagnostics_of(labels->trace->catalog), "pt-fiber-guessed",
                         "several fibers were waiting at one place, and a trace does not say which "
                         "one went on, so their callers' totals may be off; self values are right");
    vector_each(missing, &labels->missing)
        tell_missing(labels, missing);
    for (size_t why = 0; why < PT_GAPS; why++) {
        if (why == PT_GAP_LOSS)
            pt_trace_note_losses(labels->trace->catalog, labels->trace->loss_remedy,
                                 labels->gaps[why]);
        else if (labels->gaps[why])
            diagnostics_add_gaps(diagnostics_of(labels->trace->catalog),
                                 MESSAGE(texts[why].code, texts[why].cause), texts[why].remedy,
                                 labels->gaps[why], 0);
    }
}

char *pt_labels_mark(const struct flow_move *move)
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
