/* Traces with no container: raw packets, simple-pt's set of files, and its dumps in a kernel log.
 */
#include "decode/pt/formats/simple_pt.h"
#include "decode/table.h"
#include "os/compressed.h"
#include "os/files.h"
#include "os/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#define LARGEST_TEXT (256 * MEBIBYTE)
#define SIDEBAND_SUFFIX ".sideband"

#define SETTING(member) offsetof(struct pt_timing, member)

static const struct option_spec clock_options[] = {
    {"pt-nominal-ratio", 0, OPTION_COUNT, SETTING(nominal_ratio), "N",
     "of a bare Intel PT trace: its TSC ran at N times 100 MHz"},
    {"pt-mtc-period", 0, OPTION_NUMBER, SETTING(mtc_period), "N",
     "an MTC packet came every 2^N crystal ticks"},
    {"pt-tsc-ticks", 0, OPTION_COUNT, SETTING(tsc_ticks), "N", "the TSC made this many ticks"},
    {"pt-crystal-ticks", 0, OPTION_COUNT, SETTING(crystal_ticks), "N",
     "... in this many ticks of the crystal (CPUID leaf 0x15)"},
    {0},
};

static uint64_t size_of(int descriptor)
{
    struct stat status;

    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size
                                                                      : 0;
}

/* For the caller to free. It is empty if there is no such file. */
static char *read_text(int descriptor)
{
    byte_buffer text = {0};

    file_append_from(&text, descriptor, MIN(size_of(descriptor), LARGEST_TEXT), 0);
    text_normalise(&text);
    return (char *)text.items;
}

/*
 * Opens PREFIX and a suffix, or else a compressed file of that name. The descriptor is the trace's,
 * and is -1 if there is no such file.
 */
static bool open_beside(struct pt_trace *trace, const struct format_input *input,
                        const char *prefix, const char *suffix, int *descriptor,
                        struct error *error)
{
    AUTO_FREE char *name = text_format("%s%s", prefix, suffix);
    int found = sidecar_files_open(input->sidecars, input->path, name);

    for (const char *const *ending = compressed_suffixes; found < 0 && *ending; ending++) {
        text_replace(&name, text_format("%s%s%s", prefix, suffix, *ending));
        found = sidecar_files_open(input->sidecars, input->path, name);
    }

    *descriptor = found < 0 ? -1 : fcntl(found, F_DUPFD_CLOEXEC, 0);
    bool ok = found < 0 || (*descriptor >= 0 ? compressed_unpack(descriptor, name, error)
                                             : error_set_system(error, "cannot open %s", name));
    if (*descriptor >= 0)
        vector_push(&trace->descriptors, *descriptor);
    return ok;
}

/* The N of PREFIX.N, or PERF_NO_ID. */
static uint32_t cpu_in_name(const char *name, const char *prefix)
{
    const char *number = name + strlen(prefix);
    size_t length = *number == '.' ? compressed_stem_length(++number) : 0;

    return length && length < 6 && strspn(number, "0123456789") == length
               ? (uint32_t)strtoul(number, NULL, 10)
               : PERF_NO_ID;
}

static char *prefix_of(const char *path)
{
    const char *name = path_base(path);
    size_t length = compressed_stem_length(name);
    const char *dot = memrchr(name, '.', length);

    return text_copy_bytes(name, dot ? (size_t)(dot - name) : length);
}

static void add_file(struct pt_trace *trace, uint32_t cpu, int descriptor)
{
    struct pt_buffer *buffer = pt_trace_buffer(trace, cpu, PERF_NO_ID);

    if (size_of(descriptor))
        vector_push(&buffer->extents, (struct pt_extent){NULL, descriptor, 0, size_of(descriptor)});
}

/* What the user says of the clock comes first. */
static void complete_timing(struct pt_timing *timing, const struct pt_timing *told)
{
    if (told) {
        timing->nominal_ratio = told->nominal_ratio ? told->nominal_ratio : timing->nominal_ratio;
        timing->mtc_period = told->mtc_period ? told->mtc_period : timing->mtc_period;
        timing->tsc_ticks = told->tsc_ticks ? told->tsc_ticks : timing->tsc_ticks;
        timing->crystal_ticks = told->crystal_ticks ? told->crystal_ticks : timing->crystal_ticks;
    }
    pt_timing_complete(timing);
}

static bool describe_trace(struct pt_trace *trace, const struct format_input *input,
                           const char *prefix, int sideband_file, struct error *error)
{
    int cpuid_file;
    if (!open_beside(trace, input, prefix, ".cpuid", &cpuid_file, error))
        return false;

    AUTO_FREE char *cpuid = read_text(cpuid_file);
    AUTO_FREE char *sideband = read_text(sideband_file);
    pt_simple_take_cpuid(&trace->timing, cpuid);
    pt_simple_take_sideband(trace, sideband);
    pt_machine_map_given(&trace->machine, diagnostics_of(trace->catalog));
    complete_timing(&trace->timing, input->settings);
    return true;
}

static struct pt_trace *kept_if(bool ok, struct pt_trace *trace)
{
    if (!ok)
        pt_trace_free(trace);
    return ok ? trace : NULL;
}

static struct pt_trace *load_raw(const struct format_input *input, struct error *error)
{
    struct pt_trace *trace = pt_trace_for_file(input);
    AUTO_FREE char *prefix = prefix_of(input->path);
    int sideband;

    bool ok = open_beside(trace, input, prefix, SIDEBAND_SUFFIX, &sideband, error) &&
              describe_trace(trace, input, prefix, sideband, error);
    add_file(trace, cpu_in_name(path_base(input->path), prefix), input->descriptor);
    return kept_if(ok, trace);
}

static int compare_buffers(const void *left, const void *right)
{
    return COMPARE(((const struct pt_buffer *)left)->cpu, ((const struct pt_buffer *)right)->cpu);
}

/* A processor's file may be there twice: as it was, and compressed. */
static bool add_processors(struct pt_trace *trace, const struct format_input *input,
                           const char *prefix, struct error *error)
{
    text_list names = sidecar_files_list(input->sidecars, input->path, prefix);
    bool ok = true;

    vector_each(name, &names) {
        uint32_t cpu = cpu_in_name(*name, prefix);
        if (!ok || cpu == PERF_NO_ID || pt_trace_buffer(trace, cpu, PERF_NO_ID)->extents.count)
            continue;

        int descriptor;
        (*name)[compressed_stem_length(*name)] = '\0';
        ok = open_beside(trace, input, *name, "", &descriptor, error);
        add_file(trace, cpu, descriptor);
    }
    vector_sort(&trace->buffers, compare_buffers);
    text_list_free(&names);
    return ok;
}

static struct pt_trace *load_set(const struct format_input *input, struct error *error)
{
    struct pt_trace *trace = pt_trace_for_file(input);
    AUTO_FREE char *prefix = prefix_of(input->path);
    bool ok = describe_trace(trace, input, prefix, input->descriptor, error) &&
              add_processors(trace, input, prefix, error);

    if (trace->buffers.count > 1)
        diagnostics_warn(
            diagnostics_of(trace->catalog), "pt-no-switches",
            "simple-pt records no context switches, so each processor is shown as a thread; where "
            "a thread moved, calls and totals may be wrong, though self values are right");
    if (ok && !trace->buffers.count) {
        error_set(error, ERROR_NOT_FOUND, "%s is simple-pt's sideband, but no trace lies beside it",
                  input->path);
        ok = error_advise(error, "put %s.0 and the other processors' files in the same folder",
                          prefix);
    }
    return kept_if(ok, trace);
}

static char *read_log(const struct format_input *input)
{
    char *text = read_text(input->descriptor);

    text_mend_spaces(text);
    return text;
}

static struct pt_trace *load_log(const struct format_input *input)
{
    struct pt_trace *trace = pt_trace_for_file(input);
    AUTO_FREE char *text = read_log(input);

    pt_simple_take_log(trace, text);
    pt_machine_map_given(&trace->machine, diagnostics_of(trace->catalog));
    complete_timing(&trace->timing, input->settings);
    return trace;
}

static bool recognise_raw(struct bytes start)
{
    return pt_packet_find_psb(start);
}

static bool recognise_set(struct bytes start)
{
    AUTO_FREE byte_buffer text = {0};

    buffer_put(&text, start.next, MIN(bytes_left(&start), 8 * KIBIBYTE));
    text_normalise(&text);

    /* Someone may have put a title first. */
    bool is_sideband = false;
    char *cursor = (char *)text.items;
    unsigned others = 0;
    for (const char *line;
         !is_sideband && others <= TITLE_LINES && (line = text_next_line(&cursor));) {
        is_sideband = pt_simple_is_sideband(line);
        others += *line != '\0';
    }
    return is_sideband;
}

/* A dump may come anywhere in a log, so any text gets a closer look. Consoles add stray NULs. */
static bool recognise_log(struct bytes start)
{
    return text_is_marked_wide(start) ||
           !memchr(start.next, 0, MIN(bytes_left(&start), KIBIBYTE)) ||
           memmem(start.next, bytes_left(&start), PT_LOG_START, strlen(PT_LOG_START));
}

static bool has_dump(const struct format_input *input)
{
    AUTO_FREE char *text = input->size <= LARGEST_TEXT ? read_log(input) : NULL;
    return text && strstr(text, PT_LOG_START);
}

static struct stream *open_raw(const struct format_input *input, struct error *error)
{
    return pt_trace_decode(load_raw(input, error), error);
}

static struct stream *open_set(const struct format_input *input, struct error *error)
{
    return pt_trace_decode(load_set(input, error), error);
}

static struct stream *open_log(const struct format_input *input, struct error *error)
{
    return pt_trace_decode(load_log(input), error);
}

static bool dump_raw(const struct format_input *input, FILE *output, struct error *error)
{
    return pt_trace_list(load_raw(input, error), output);
}

static bool dump_set(const struct format_input *input, FILE *output, struct error *error)
{
    return pt_trace_list(load_set(input, error), output);
}

static bool dump_log(const struct format_input *input, FILE *output, struct error *error)
{
    (void)error;
    return pt_trace_list(load_log(input), output);
}

const struct format pt_raw_format = {
    .name = "pt",
    .options = clock_options,
    .settings_size = sizeof(struct pt_timing),
    .recognise = recognise_raw,
    .open = open_raw,
    .dump = dump_raw,
};

const struct format pt_sideband_format = {
    .name = "simple-pt",
    .options = clock_options,
    .settings_size = sizeof(struct pt_timing),
    .recognise = recognise_set,
    .open = open_set,
    .dump = dump_set,
};

const struct format pt_log_format = {
    .name = "pt-log",
    .options = clock_options,
    .settings_size = sizeof(struct pt_timing),
    .recognise = recognise_log,
    .confirm = has_dump,
    .open = open_log,
    .dump = dump_log,
};
