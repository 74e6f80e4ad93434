/* The samples in a perf.data file. */
#include "decode/event_option.h"
#include "decode/perf/data_file.h"
#include "decode/perf/event_selection.h"
#include "decode/perf/translate.h"
#include "decode/table.h"

#include <inttypes.h>

#define RECORDS_A_STEP 8192

/* For a file that marks no rounds. Records that are further apart than this may be out of order. */
#define MOST_HELD (512 * MEBIBYTE)

struct perf_data {
    struct stream stream;
    struct perf_file file;
    struct event_selection selection;
    bool has_trace;
    bool has_ended;

    struct perf_order order;
    uint64_t settled; /* the latest time before the current round */
    struct translator translator;
};

static bool is_selected(const struct perf_data *data, const struct perf_event_attr *event)
{
    const struct perf_header *header = &data->file.header;

    vector_each(index, &data->selection.events) {
        if (*index < header->events.count && header->events.items[*index] == event)
            return true;
    }
    return false;
}

static bool has_unnamed_user_code(const struct catalog *catalog)
{
    vector_each(function, &catalog->functions) {
        if (!function->name && function->module != NO_MODULE &&
            catalog->modules.items[function->module].path[0] != '[')
            return true;
    }
    return false;
}

/* Which program a list is of can be judged only once all modules are known, as in a recording. */
static void warn_of_unused_lists(const struct sideband *sideband)
{
    vector_each(list, &sideband->images->named) {
        bool is_of_kernel =
            *list == sideband->kernel_file.image || image_has_symbol(*list, "_stext");
        if (!(*list)->elf && !is_of_kernel && has_unnamed_user_code(sideband->catalog))
            diagnostics_warn(diagnostics_of(sideband->catalog), WARNING_LIST_KERNEL_ONLY,
                             "in perf.data a symbol list names only the kernel, so {path} was not "
                             "used; run `sonde import` first and give the list with the recording, "
                             "or pass the unstripped binary with --elf",
                             (*list)->path);
    }
}

static enum step finish(struct perf_data *data, struct sink *sink, struct error *error)
{
    struct diagnostics *diagnostics = diagnostics_of(data->stream.catalog);

    data->has_ended = true;
    if (!translator_run(&data->translator, &data->order, UINT64_MAX, sink, error) ||
        !translator_finish(&data->translator, sink, error))
        return STEP_FAILED;

    symbolizer_finish_lines(data->translator.sideband.symbolizer);
    perf_file_note_end(&data->file, diagnostics);
    warn_of_unused_lists(&data->translator.sideband);
    if (data->has_trace)
        diagnostics_warn(diagnostics, "perf-trace-unshown",
                         "its hardware trace is left out: these are the samples of {event}",
                         data->selection.name);
    if (!data->translator.samples)
        diagnostics_warn(diagnostics, "no-samples", "it holds no samples of {event}",
                         data->selection.name);
    return STEP_END;
}

/* In a round perf empties each ring once, so no later record is older than the round before. */
static bool end_round(struct perf_data *data, struct sink *sink, struct error *error)
{
    uint64_t limit = data->settled;

    data->settled = data->order.latest;
    return translator_run(&data->translator, &data->order, limit, sink, error);
}

static enum step step_perf_data(struct stream *stream, struct sink *sink, struct error *error)
{
    struct perf_data *data = CONTAINER_OF(stream, struct perf_data, stream);
    struct perf_record record;
    if (data->has_ended)
        return STEP_END;

    stream->progress = (double)data->file.offset / (double)data->file.size;
    for (int i = 0; i < RECORDS_A_STEP; i++) {
        if (!perf_file_next(&data->file, &record))
            return finish(data, sink, error);

        if (record.type == PERF_RECORD_SAMPLE && !is_selected(data, record.attributes))
            continue;

        if (record.type == PERF_TOOL_AUXTRACE)
            data->has_trace = true;
        else if (record.type < PERF_TOOL_FIRST)
            perf_order_add(&data->order, &record);
        else if (record.type == PERF_TOOL_FINISHED_ROUND && !end_round(data, sink, error))
            return STEP_FAILED;
    }

    /* With no times at all, this takes everything. */
    bool is_due = !data->order.latest || data->order.store.count > MOST_HELD;
    return !is_due || end_round(data, sink, error) ? STEP_BUSY : STEP_FAILED;
}

static void close_perf_data(struct stream *stream)
{
    struct perf_data *data = CONTAINER_OF(stream, struct perf_data, stream);

    if (stream->catalog)
        translator_free(&data->translator);
    event_selection_free(&data->selection);
    perf_order_free(&data->order);
    perf_file_close(&data->file);
    catalog_free(stream->catalog);
    free(data);
}

static struct catalog *create_catalog(const struct perf_header *header,
                                      const struct event_selection *selection)
{
    const struct perf_event_attr *event = header->events.items[selection->events.items[0]];
    const char *release = perf_header_text(header, PERF_FEATURE_RELEASE);
    const char *machine = perf_header_text(header, PERF_FEATURE_ARCHITECTURE);
    struct catalog *catalog = catalog_create();
    struct track_type *type = translator_add_type(catalog, event, machine);

    /* A PMU's own number for an event says nothing here, but its name may. */
    if (type->weight_unit == UNIT_EVENTS && strcmp(selection->counts, "cycles") == 0)
        type->weight_unit = UNIT_CYCLES;
    if (type->weight_unit == UNIT_EVENTS && strcmp(selection->counts, "instructions") == 0)
        type->weight_unit = UNIT_INSTRUCTIONS;

    metadata_set(metadata_of(catalog), METADATA_EVENT, "{name}", selection->name);
    if (type->weight_unit == UNIT_EVENTS)
        type->event = text_copy(selection->counts);
    if (release && machine)
        metadata_set(metadata_of(catalog), METADATA_SYSTEM, "Linux {release} {machine}", release,
                     machine);

    vector_each(warning, &selection->warnings)
        diagnostics_add_warning(diagnostics_of(catalog), message_copy(warning));
    if (event->sample_type & PERF_SAMPLE_STACK_USER && !stack_find_machine(machine))
        diagnostics_warn(diagnostics_of(catalog), "perf-stacks-unsupported",
                         "user stacks are left out: sonde unwinds only x86 and AArch64");
    return catalog;
}

static bool copies_stacks(const struct perf_header *header)
{
    vector_each(event, &header->events) {
        if ((*event)->sample_type & PERF_SAMPLE_STACK_USER)
            return true;
    }
    return false;
}

static struct stream *open_perf_data(const struct format_input *input, struct error *error)
{
    struct perf_data *data = memory_new(struct perf_data);
    const struct perf_header *header = &data->file.header;

    bool ok = perf_file_open(&data->file, input->descriptor, input->size, input->path, error) &&
              event_selection_make(&data->selection, input, error);
    if (ok && data->selection.events.items[0] >= header->events.count)
        ok =
            error_set(error, ERROR_UNSUPPORTED, "%s describes %s only after its samples have begun",
                      input->path, data->selection.name);
    if (!ok) {
        close_perf_data(&data->stream);
        return NULL;
    }

    struct catalog *catalog = create_catalog(header, &data->selection);
    data->stream =
        (struct stream){.catalog = catalog, .step = step_perf_data, .close = close_perf_data};
    translator_start(&data->translator, catalog, input->images, header);
    data->translator.ignores_times = input->ignores_times;
    data->translator.loss_remedy = "record with a lower -F, or more of perf's --mmap-pages";

    /* Inlined functions and unwinding need debug files too. */
    if (input->shows_inlined)
        sideband_want_inlined(&data->translator.sideband);
    else if (input->ignores_lines && !copies_stacks(header))
        symbolizer_defer_lines(data->translator.sideband.symbolizer);
    return &data->stream;
}

static void dump_record(const struct perf_record *record, FILE *output)
{
    const char *name = perf_record_name(record->type);
    struct perf_origin origin = perf_record_origin(record);
    struct perf_sample sample;

    fprintf(output, "%" PRIu64 " %s", record->offset, name ? name : "unknown");
    if (!name)
        fprintf(output, " type=%" PRIu32, record->type);
    fprintf(output, " size=%zu", sizeof(struct perf_event_header) + bytes_left(&record->body));
    if (origin.tid != PERF_NO_ID)
        fprintf(output, " pid=%" PRIu32 " tid=%" PRIu32 " time=%" PRIu64, origin.pid, origin.tid,
                origin.time);
    if (record->type == PERF_RECORD_SAMPLE && perf_record_sample(record, &sample))
        fprintf(output, " address=0x%" PRIx64 " period=%" PRIu64, sample.address, sample.period);
    if (record->payload_size)
        fprintf(output, " payload=%" PRIu64, record->payload_size);
    fputc('\n', output);
}

static bool dump_perf_data(const struct format_input *input, FILE *output, struct error *error)
{
    struct perf_file file;
    struct perf_record record;
    bool ok = perf_file_open(&file, input->descriptor, input->size, input->path, error);

    while (ok && !ferror(output) && perf_file_next(&file, &record))
        dump_record(&record, output);
    if (ok && file.damage)
        ok = error_set(error, ERROR_MALFORMED, "%s: %s, at offset %" PRIu64, input->path,
                       file.damage, file.offset);
    perf_file_close(&file);
    return ok;
}

static void warn_of_unused_event(const void *settings, struct diagnostics *diagnostics)
{
    const char *event = ((const struct event_settings *)settings)->event;

    if (event)
        diagnostics_warn(
            diagnostics, "option-unused",
            "--event {event} has no effect: this kind of file has no events to choose from", event);
}

const struct format perf_data_format = {
    .name = "perf",
    .options = event_options,
    .settings_size = sizeof(struct event_settings),
    .warn_of_unused_options = warn_of_unused_event,
    .recognise = perf_file_recognise,
    .open = open_perf_data,
    .dump = dump_perf_data,
};
