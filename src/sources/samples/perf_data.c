#include "perf/data_file.h"
#include "sources/samples/samples.h"
#include "sources/samples/translate.h"

#include <inttypes.h>

#define RECORDS_A_STEP 8192

/* For a file that marks no rounds. Records that are further apart than this may be out of order. */
#define MOST_HELD (512 * MEBIBYTE)

struct perf_data_settings {
    const char *event;
};

static const struct option_spec perf_data_options[] = {
    {"perf-event", 0, OPTION_TEXT, offsetof(struct perf_data_settings, event), "NAME",
     "which event of a perf.data file to read (default: the first)"},
    {0},
};

struct perf_data {
    struct stream stream;
    struct perf_file file;
    const struct perf_event_attr *event;
    bool has_other_samples;
    bool has_ended;

    struct perf_order order;
    uint64_t settled; /* the latest time before the current round */
    struct translator translator;
};

static bool is_dummy(const struct perf_event_attr *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY;
}

/* A machine with two kinds of core has each hardware event twice. */
static bool is_wanted(const struct perf_event_attr *event, const struct perf_event_attr *wanted)
{
    return event == wanted ||
           (event->type == PERF_TYPE_HARDWARE && wanted->type == PERF_TYPE_HARDWARE &&
            event->config != wanted->config && (uint32_t)event->config == (uint32_t)wanted->config);
}

static char *name_of_event(const struct perf_header *header, size_t index)
{
    const char *name = perf_header_event_name(header, index);
    return name ? text_copy(name) : text_format("%zu", index + 1);
}

static char *list_events(const struct perf_header *header)
{
    char *names = NULL;

    for (size_t i = 0; i < header->events.count; i++) {
        char *name = name_of_event(header, i);
        if (!is_dummy(header->events.items[i]))
            text_append(&names, ", ", name);
        free(name);
    }
    return names ? names : text_copy("none");
}

/* "cycles" picks "cycles:u" too. Returns an index, or -1. */
static int choose_event(const struct perf_file *file, const char *wanted, struct error *error)
{
    const struct perf_header *header = &file->header;

    for (size_t i = 0; i < header->events.count; i++) {
        char *name = name_of_event(header, i);
        size_t length = wanted ? strlen(wanted) : 0;
        bool is_chosen = wanted ? !strncmp(name, wanted, length) && strchr(":/", name[length])
                                : !is_dummy(header->events.items[i]);
        free(name);
        if (is_chosen)
            return (int)i;
    }

    char *names = list_events(header);
    error_set(error, "%s has no event %s", file->path, wanted ? wanted : "that takes samples");
    error_advise(error, "its events are: %s", names);
    free(names);
    return -1;
}

/* Under leader sampling, a group's other events are only counts inside the leader's samples. */
static bool check_takes_samples(const struct perf_file *file, size_t index, struct error *error)
{
    const struct perf_event_attr *event = file->header.events.items[index];
    if (event->sample_period || !(event->sample_type & PERF_SAMPLE_READ))
        return true;

    char *name = name_of_event(&file->header, index);
    error_set(error, "%s has no samples of %s, which was only read at its group leader's (:S)",
              file->path, name);
    free(name);
    return error_advise(error, "pick the leader, or record the events without :S");
}

static enum step finish(struct perf_data *data, struct sink *sink, struct error *error)
{
    struct catalog *catalog = data->stream.catalog;

    data->has_ended = true;
    if (!translator_run(&data->translator, &data->order, UINT64_MAX, sink, error) ||
        !translator_finish(&data->translator, sink, error))
        return STEP_FAILED;

    perf_file_note_end(&data->file, catalog);
    if (data->has_other_samples) {
        char *names = list_events(&data->file.header);
        catalog_warn(catalog, "one event is shown of these: %s; pick with --perf-event", names);
        free(names);
    } else if (!data->translator.samples) {
        catalog_warn(catalog, "it holds no samples");
    }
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

        if (record.type == PERF_RECORD_SAMPLE && !is_wanted(record.attributes, data->event))
            data->has_other_samples = true;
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
    perf_order_free(&data->order);
    perf_file_close(&data->file);
    catalog_free(stream->catalog);
    free(data);
}

static void note_facts(const struct perf_header *header, size_t event, struct catalog *catalog)
{
    const char *name = perf_header_event_name(header, event);
    const char *release = perf_header_text(header, PERF_FEATURE_RELEASE);
    const char *machine = perf_header_text(header, PERF_FEATURE_ARCHITECTURE);

    if (name)
        catalog_set_fact(catalog, "event", "%s", name);
    if (release && machine)
        catalog_set_fact(catalog, "system", "Linux %s %s", release, machine);
    if (header->events.items[event]->sample_type & PERF_SAMPLE_STACK_USER &&
        !stack_find_machine(machine))
        catalog_warn(catalog, "user stacks are left out: sonde unwinds only x86 and AArch64");
}

static struct stream *open_perf_data(const struct format_input *input, struct error *error)
{
    const struct perf_data_settings *settings = input->settings;
    struct perf_data *data = memory_new(struct perf_data);
    const struct perf_header *header = &data->file.header;

    int event = perf_file_open(&data->file, input->descriptor, input->size, input->path, error)
                    ? choose_event(&data->file, settings->event, error)
                    : -1;
    if (event < 0 || !check_takes_samples(&data->file, (size_t)event, error)) {
        close_perf_data(&data->stream);
        return NULL;
    }

    data->event = header->events.items[event];
    struct catalog *catalog =
        translate_create_catalog(data->event, perf_header_text(header, PERF_FEATURE_ARCHITECTURE));
    data->stream =
        (struct stream){.catalog = catalog, .step = step_perf_data, .close = close_perf_data};
    note_facts(header, (size_t)event, catalog);
    translator_start(&data->translator, catalog, input->library, header);
    data->translator.loss_remedy = "record with a lower -F, or more of perf's --mmap-pages";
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
        ok = error_set(error, "%s: %s, at offset %" PRIu64, input->path, file.damage, file.offset);
    perf_file_close(&file);
    return ok;
}

static bool recognise_perf_data(struct bytes start, uint64_t file_size)
{
    (void)file_size;
    return perf_file_recognise(start);
}

const struct format perf_data_format = {
    .name = "perf",
    .options = perf_data_options,
    .settings_size = sizeof(struct perf_data_settings),
    .recognise = recognise_perf_data,
    .open = open_perf_data,
    .dump = dump_perf_data,
};
