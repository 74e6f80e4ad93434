/* pprof's profile.proto: stacks, each with a figure for every one of the profile's sample types. */
#include "decode/event_option.h"
#include "decode/imported/measure.h"
#include "decode/pprof/tables.h"
#include "decode/table.h"
#include "decode/whole_file.h"
#include "model/time_span.h"
#include "symbols/inlining.h"

#define SAMPLES_A_STEP 1024
#define NO_COLUMN SIZE_MAX

/* With no sample type in sight, this many messages in a row are still no accident. */
#define CONVINCING_MESSAGES 16

struct pprof_sample {
    protobuf_numbers locations;
    protobuf_numbers figures;
    struct thread thread;
};

struct pprof_reader {
    struct importer importer;
    byte_buffer contents;
    struct pprof_tables tables;
    struct bytes rest;
    struct pprof_sample sample;
    id_list frames;

    /* Which of a sample's figures is what; or NO_COLUMN. */
    size_t amounts;
    size_t counts;
    size_t calls;
    struct imported_measure measure; /* of the amounts */
};

static bool is_expected(const struct protobuf_field *field)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];
    bool is_message = field->number < PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE;

    if (is_message)
        return field->type == WIRE_BYTES && protobuf_read_values(field->bytes, values);
    if (field->number == PROFILE_STRING)
        return field->type == WIRE_BYTES;
    return field->number <= PROFILE_DOCUMENTATION &&
           (field->type == WIRE_VARINT || field->number == PROFILE_COMMENT);
}

/* It has no magic number. A file that is cut is still recognised, so that it can be called that. */
static bool recognise_pprof(struct bytes start)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];
    size_t messages = 0;
    bool has_type = false;

    for (struct protobuf_field field; protobuf_next(&start, &field) && is_expected(&field);) {
        protobuf_read_values(field.bytes, values);
        messages += field.number < PROFILE_STRING && bytes_left(&field.bytes) > 2;
        has_type |= field.number == PROFILE_SAMPLE_TYPE && values[VALUE_TYPE] && values[VALUE_UNIT];
    }
    return messages >= CONVINCING_MESSAGES || (has_type && !bytes_left(&start));
}

/* sonde writes a thread as "thread 12 (name)". Other tools write only a name. */
static void read_thread_label(char *text, struct thread *thread, char **name)
{
    const char *number = text_after(text, "thread ");
    char *rest = NULL;
    uint64_t tid = number ? strtoull(number, &rest, 10) : 0;
    size_t length = rest ? strlen(rest) : 0;
    bool has_name = length > 2 && text_after(rest, " (") && rest[length - 1] == ')';

    if (number && rest != number && (has_name || !length)) {
        thread->tid = tid;
        text_replace(name, has_name ? text_copy_bytes(rest + 2, length - strlen(" ()")) : NULL);
    } else if (*text) {
        text_replace(name, text_copy(text));
    }
}

static bool read_label(struct pprof_reader *reader, struct bytes label)
{
    struct thread *thread = &reader->sample.thread;
    uint64_t values[PROTOBUF_MOST_FIELDS];
    if (!protobuf_read_values(label, values))
        return false;

    const char *key = pprof_tables_string(&reader->tables, values[LABEL_KEY]);
    char *text = pprof_tables_string(&reader->tables, values[LABEL_TEXT]);
    uint64_t number = *text ? strtoull(text, NULL, 10) : values[LABEL_NUMBER];
    if (strnlen(text, IMPORTER_LONGEST_NAME) == IMPORTER_LONGEST_NAME)
        return true;

    if (!strcmp(key, "thread") || !strcmp(key, "thread_name") || !strcmp(key, "thread name"))
        read_thread_label(text, thread, &thread->name);
    else if (!strcmp(key, "tid") || !strcmp(key, "thread_id") || !strcmp(key, "thread id"))
        thread->tid = number;
    else if (!strcmp(key, "pid"))
        thread->pid = number;
    return true;
}

static bool read_sample(struct pprof_reader *reader, struct bytes message)
{
    struct pprof_sample *sample = &reader->sample;
    bool ok = true;

    free(sample->thread.name);
    sample->thread = (struct thread){0};
    sample->locations.count = sample->figures.count = 0;
    for (struct protobuf_field field; ok && protobuf_next(&message, &field);) {
        if (field.number == SAMPLE_LOCATIONS)
            ok = protobuf_append_numbers(&field, IMPORTER_DEEPEST_STACK, &sample->locations);
        else if (field.number == SAMPLE_FIGURES)
            ok = protobuf_append_numbers(&field, PPROF_MOST_SAMPLE_TYPES, &sample->figures);
        else if (field.number == SAMPLE_LABEL)
            ok = read_label(reader, field.bytes);
    }

    if (!ok || message.failed)
        return pprof_tables_refuse(&reader->tables, "a sample cannot be read");
    if (sample->figures.count != reader->tables.types.count)
        return pprof_tables_refuse(&reader->tables, "a sample has too many or too few figures");
    return !reader->importer.failed;
}

/* False at the end, and after a failure. */
static bool next_sample(struct pprof_reader *reader)
{
    for (struct protobuf_field field; protobuf_next(&reader->rest, &field);) {
        if (field.number == PROFILE_SAMPLE)
            return read_sample(reader, field.bytes);
    }
    return false;
}

static uint64_t figure_in(const struct pprof_reader *reader, size_t column)
{
    return column < reader->sample.figures.count ? reader->sample.figures.items[column] : 0;
}

static void put_sample(struct pprof_reader *reader)
{
    struct importer *importer = &reader->importer;
    uint64_t amount =
        measure_convert(&reader->measure, importer, figure_in(reader, reader->amounts));
    uint64_t count = figure_in(reader, reader->counts);
    uint64_t calls = figure_in(reader, reader->calls);
    if (!amount && !count && !calls)
        return;

    reader->frames.count = 0;
    vector_each(location, &reader->sample.locations)
        pprof_tables_add_frames(&reader->tables, *location, &reader->frames);
    importer_set_stack(importer, importer_track(importer, &reader->sample.thread), 0,
                       &reader->frames);

    bool is_sampled = reader->counts != NO_COLUMN;
    importer_put_totals(importer, calls, is_sampled ? 0 : amount);
    if (is_sampled)
        importer_put_samples(importer, count, amount);
}

static enum step step_pprof(struct stream *stream, struct sink *sink, struct error *error)
{
    struct pprof_reader *reader = CONTAINER_OF(stream, struct pprof_reader, importer.stream);
    size_t count = 0;

    importer_begin_step(&reader->importer, sink);
    for (; count < SAMPLES_A_STEP && next_sample(reader); count++)
        put_sample(reader);
    stream->progress = 1 - (double)bytes_left(&reader->rest) / (double)reader->contents.count;
    return importer_end_step(&reader->importer, count < SAMPLES_A_STEP, error);
}

static struct imported_measure measure_of(struct pprof_reader *reader, struct pprof_type type)
{
    return measure_find(pprof_tables_string(&reader->tables, type.name),
                        pprof_tables_string(&reader->tables, type.unit));
}

/* As in pprof, it is the one that the profile names, or else the last. */
static size_t choose_column(struct pprof_reader *reader, const text_list *names, const char *wanted)
{
    struct pprof_tables *tables = &reader->tables;
    const char *usual = pprof_tables_string(tables, tables->values[PROFILE_DEFAULT_SAMPLE_TYPE]);

    if (!wanted && *usual && text_list_has(names, usual))
        wanted = usual;
    return wanted ? importer_find_event(&reader->importer, names, wanted) : names->count - 1;
}

/*
 * A type called "samples" counts the samples, and the type of the period gives their weights. Those
 * two are read together. Any other type's figures may have been scaled, so they are only totals.
 */
static void pair_columns(struct pprof_reader *reader, size_t chosen)
{
    struct pprof_tables *tables = &reader->tables;
    const char *period = pprof_tables_string(tables, tables->period_type.name);
    size_t counts = NO_COLUMN;
    size_t weights = NO_COLUMN;

    reader->calls = NO_COLUMN;
    for (size_t i = 0; i < tables->types.count; i++) {
        struct imported_measure measure = measure_of(reader, tables->types.items[i]);
        if (measure.unit == UNIT_SAMPLES)
            counts = i;
        else if (strcmp(measure.name, period) == 0)
            weights = i;
        else if (strcmp(measure.name, "calls") == 0 && i != chosen)
            reader->calls = i;
    }

    reader->counts = chosen == counts || chosen == weights ? counts : NO_COLUMN;
    reader->amounts = chosen == counts && weights != NO_COLUMN ? weights : chosen;
}

/* Looks through the samples for what rules out reading them, or reading them as samples. */
static void survey_samples(struct pprof_reader *reader, size_t chosen)
{
    struct importer *importer = &reader->importer;

    while (next_sample(reader)) {
        uint64_t amount = figure_in(reader, reader->amounts);
        uint64_t count = figure_in(reader, reader->counts);

        if ((amount | count | figure_in(reader, reader->calls)) > INT64_MAX) {
            importer_fail(importer, ERROR_UNSUPPORTED,
                          "it has negative figures, as the difference of two profiles does");
            error_advise(&importer->error, "give the two profiles to `sonde diff` instead");
            return;
        }
        if (amount && !count && reader->counts != NO_COLUMN) {
            reader->counts = chosen == reader->counts ? chosen : NO_COLUMN;
            reader->amounts = chosen;
        }
    }
    reader->rest = buffer_bytes(&reader->contents);
}

static void describe_figures(struct pprof_reader *reader, size_t chosen)
{
    struct importer *importer = &reader->importer;

    reader->measure = measure_of(reader, reader->tables.types.items[reader->amounts]);
    if (reader->counts == NO_COLUMN)
        measure_give_totals(&reader->measure, importer);
    else
        measure_weigh_samples(&reader->measure, importer);

    if (chosen == reader->amounts)
        importer->type->unit = reader->measure.unit;
    if (reader->calls != NO_COLUMN)
        importer->type->capabilities |= HAS_CALL_COUNTS;
}

/* sonde's own exports keep their gaps and warnings in comments. */
static void describe_run(struct pprof_reader *reader)
{
    struct pprof_tables *tables = &reader->tables;
    struct catalog *catalog = reader->importer.stream.catalog;

    if (!tables->hides_inlined)
        inlining_declare(catalog);
    if (tables->values[PROFILE_TIME])
        time_span_set(metadata_of(catalog), (struct time_span){tables->values[PROFILE_TIME],
                                                               tables->values[PROFILE_DURATION]});
    vector_each(comment, &tables->comments)
        importer_pass_on_remark(&reader->importer, pprof_tables_string(tables, *comment));
}

static void prepare(struct pprof_reader *reader, const char *wanted)
{
    AUTO_FREE text_list names = {0};

    vector_each(type, &reader->tables.types)
        vector_push(&names, pprof_tables_string(&reader->tables, type->name));

    size_t chosen = choose_column(reader, &names, wanted);
    pair_columns(reader, chosen);
    survey_samples(reader, chosen);
    describe_figures(reader, chosen);
    describe_run(reader);

    size_t read = 1U + (reader->counts != NO_COLUMN && reader->counts != reader->amounts) +
                  (reader->calls != NO_COLUMN);
    if (!wanted && read < names.count)
        importer_tell_of_events(&reader->importer, &names, chosen);
}

static void close_pprof(struct stream *stream)
{
    struct pprof_reader *reader = CONTAINER_OF(stream, struct pprof_reader, importer.stream);

    importer_free(&reader->importer);
    pprof_tables_free(&reader->tables);
    vector_free(&reader->contents);
    vector_free(&reader->sample.locations);
    vector_free(&reader->sample.figures);
    vector_free(&reader->frames);
    free(reader->sample.thread.name);
    free(reader);
}

static struct stream *open_pprof(const struct format_input *input, struct error *error)
{
    const struct event_settings *settings = input->settings;
    struct pprof_reader *reader = memory_new(struct pprof_reader);
    struct importer *importer = &reader->importer;

    importer_start(importer, "pprof", input->path);
    importer->stream.step = step_pprof;
    importer->stream.close = close_pprof;
    reader->tables = (struct pprof_tables){importer, input->images, input->hides_inlined};

    importer->failed = !whole_file_load(input, &reader->contents, &importer->error);
    reader->rest = buffer_bytes(&reader->contents);
    if (!importer->failed && pprof_tables_read(&reader->tables, reader->rest))
        prepare(reader, settings->event);
    return importer_open(importer, error);
}

const struct format pprof_format = {
    .name = "pprof",
    .options = event_options,
    .settings_size = sizeof(struct event_settings),
    .recognise = recognise_pprof,
    .open = open_pprof,
};
