/*
 * pprof's profile.proto, in gzip. Repeated fields may come in any order, so each string is written
 * when it is first needed, and nothing is held back.
 */
#include "base/bytes.h"
#include "base/escape.h"
#include "model/pprof_fields.h"
#include "model/time_span.h"
#include "os/files.h"
#include "symbols/code_segment.h"
#include "views/export/stacks.h"
#include "views/render/trust.h"

#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS)
#define MEMORY_LEVEL 8
#define PIECE_SIZE 16384
#define PAGE_MASK UINT64_C(0xfff)

struct pprof {
    const struct export_job *job;
    z_stream zip;
    uint64_t strings;

    /* Three levels of messages in the making. */
    byte_buffer profile;
    byte_buffer outer;
    byte_buffer inner;
};

static void put_number(byte_buffer *message, unsigned field, uint64_t value)
{
    buffer_put_varint(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
    buffer_put_varint(message, value);
}

/* Empties the part. */
static void put_part(byte_buffer *message, unsigned field, byte_buffer *part)
{
    buffer_put_varint(message, field << WIRE_TYPE_BITS | WIRE_BYTES);
    buffer_put_field(message, part->items, part->count);
    part->count = 0;
}

static void compress_pending(struct pprof *pprof, int flush)
{
    uint8_t piece[PIECE_SIZE];

    pprof->zip.next_in = pprof->profile.items;
    pprof->zip.avail_in = (uInt)pprof->profile.count;
    do {
        pprof->zip.next_out = piece;
        pprof->zip.avail_out = sizeof(piece);
        deflate(&pprof->zip, flush);
        fwrite(piece, 1, sizeof(piece) - pprof->zip.avail_out, pprof->job->file);
    } while (!pprof->zip.avail_out);
    pprof->profile.count = 0;
}

static void end_outer(struct pprof *pprof, unsigned field)
{
    put_part(&pprof->profile, field, &pprof->outer);
    if (pprof->profile.count >= PIECE_SIZE)
        compress_pending(pprof, Z_NO_FLUSH);
}

/* Returns its index in the table of strings. Null is the empty string, which comes first. */
static uint64_t add_string(struct pprof *pprof, const char *text)
{
    if (!text)
        return 0;

    AUTO_FREE char *plain = escape_text(text, ESCAPE_PLAIN);
    buffer_put_varint(&pprof->profile, PROFILE_STRING << WIRE_TYPE_BITS | WIRE_BYTES);
    buffer_put_text(&pprof->profile, plain);
    return pprof->strings++;
}

/* Returns the index of the type's name. */
static uint64_t put_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    uint64_t index = add_string(pprof, name);

    put_number(&pprof->outer, VALUE_TYPE, index);
    put_number(&pprof->outer, VALUE_UNIT, add_string(pprof, unit));
    end_outer(pprof, field);
    return index;
}

static uint64_t put_unit(struct pprof *pprof, unsigned field, enum unit unit)
{
    bool is_sampled = track_type_is_sampled(pprof->job->type);

    if (unit == UNIT_NANOSECONDS && !pprof->job->type->event)
        return put_type(pprof, field, is_sampled ? "cpu" : "wall", "nanoseconds");
    if ((unit != UNIT_EVENTS && unit != UNIT_NANOSECONDS) || !pprof->job->type->event)
        return put_type(pprof, field, unit_name(unit), "count");

    /* An imported profile keeps its own sample type, such as alloc_space in bytes. */
    const struct message *event = metadata_find(metadata_of(pprof->job->catalog), METADATA_EVENT);
    const struct field *name = message_field(event, "name");
    const struct field *own_unit = message_field(event, "unit");
    AUTO_FREE char *type = text_copy(name && own_unit ? name->text : pprof->job->type->event);

    /* Pyroscope refuses a type with a hyphen, as in page-faults. */
    for (char *hyphen; (hyphen = strchr(type, '-'));)
        *hyphen = '_';
    if (unit == UNIT_NANOSECONDS)
        return put_type(pprof, field, type, "nanoseconds");
    return put_type(pprof, field, type, name && own_unit ? own_unit->text : "count");
}

static bool has_weights(const struct track_type *type)
{
    return track_type_is_sampled(type) && type->weight_unit != UNIT_SAMPLES;
}

/* In the order of put_figures(). */
static void put_types(struct pprof *pprof)
{
    const struct profile *profile = pprof->job->profile;
    const struct track_type *type = profile->type;
    enum unit other = type->unit == UNIT_SAMPLES ? type->weight_unit : UNIT_SAMPLES;
    bool has_period = has_weights(type) && profile->samples;

    if (type->capabilities & HAS_CALL_COUNTS)
        put_type(pprof, PROFILE_SAMPLE_TYPE, "calls", "count");
    if (has_weights(type))
        put_unit(pprof, PROFILE_SAMPLE_TYPE, other);
    uint64_t chosen = put_unit(pprof, PROFILE_SAMPLE_TYPE, type->unit);
    put_number(&pprof->profile, PROFILE_DEFAULT_SAMPLE_TYPE, chosen);

    /* Pyroscope makes this a part of the profile's type, so it must not depend on the samples. */
    put_unit(pprof, PROFILE_PERIOD_TYPE, has_weights(type) ? type->weight_unit : type->unit);
    put_number(&pprof->profile, PROFILE_PERIOD,
               has_period ? profile->weight / profile->samples : 1);
}

static void put_figures(byte_buffer *figures, const struct stack_walk *stacks)
{
    const struct track_type *type = stacks->job->type;

    if (type->capabilities & HAS_CALL_COUNTS)
        buffer_put_varint(figures, stacks->calls);
    if (has_weights(type))
        buffer_put_varint(figures, type->unit == UNIT_SAMPLES ? stacks->weight : stacks->samples);
    buffer_put_varint(figures, stacks->self);
}

/* Ids start at 1. Saying that a mapping has its functions keeps pprof from seeking the binary. */
static void put_mapping(struct pprof *pprof, size_t index, const struct module *module,
                        struct code_segment segment)
{
    struct build_id_hex build_id = build_id_hex(&module->build_id);

    put_number(&pprof->outer, MAPPING_ID, index + 1);
    if (code_segment_find(pprof->job->images, module, &segment) || segment.end) {
        uint64_t start = segment.start & ~PAGE_MASK;
        put_number(&pprof->outer, MAPPING_START, start);
        put_number(&pprof->outer, MAPPING_LIMIT,
                   MAX((segment.end + PAGE_MASK) & ~PAGE_MASK, segment.end));
        put_number(&pprof->outer, MAPPING_OFFSET,
                   segment.offset - MIN(segment.offset, segment.start - start));
    }
    put_number(&pprof->outer, MAPPING_FILE, add_string(pprof, module->path));
    put_number(&pprof->outer, MAPPING_BUILD_ID, add_string(pprof, build_id.text));
    put_number(&pprof->outer, MAPPING_HAS_FUNCTIONS, true);
    end_outer(pprof, PROFILE_MAPPING);
}

/* pprof takes the first mapping for the program's. */
static size_t find_program(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->modules.count; i++) {
        const char *path = catalog->modules.items[i].path;
        if (path && *path != '[' && !strstr(path_base(path), ".so"))
            return i;
    }
    return 0;
}

/*
 * Addresses are as linked. Where a binary is not here to say where its code lies, the mapping is
 * the range of its functions in the profile. The last mapping is for functions that have no module.
 */
static void put_mappings(struct pprof *pprof)
{
    const struct catalog *catalog = pprof->job->catalog;
    size_t count = catalog->modules.count;
    size_t program = find_program(catalog);
    AUTO_FREE struct code_segment *ranges = memory_zeroed(count + 1, sizeof(*ranges));

    vector_each(function, &catalog->functions) {
        struct code_segment *range = &ranges[MIN(function->module, count)];
        if (function->address) {
            range->start = range->end ? MIN(range->start, function->address) : function->address;
            range->end = MAX(range->end, function->address + 1);
        }
    }

    for (size_t i = 0; i < count; i++) {
        size_t index = i == 0 ? program : i - (i <= program);
        put_mapping(pprof, index, &catalog->modules.items[index], ranges[index]);
    }
    put_mapping(pprof, count, &(struct module){0}, ranges[count]);
}

/* A part of a recording is shorter than the whole, by an amount that is not known here. */
static void put_times(struct pprof *pprof)
{
    struct time_span span = time_span_of(metadata_of(pprof->job->catalog));

    if (span.start)
        put_number(&pprof->profile, PROFILE_TIME, span.start);
    if (span.duration && !pprof->job->is_cut_in_time)
        put_number(&pprof->profile, PROFILE_DURATION, span.duration);
}

/* Each function has one location, with the same id. */
static void put_function(struct pprof *pprof, uint32_t index)
{
    const struct catalog *catalog = pprof->job->catalog;
    const struct function *function = &catalog->functions.items[index];
    struct spare_name spare;
    uint64_t id = (uint64_t)index + 1;

    put_number(&pprof->outer, FUNCTION_ID, id);
    put_number(&pprof->outer, FUNCTION_NAME,
               add_string(pprof, catalog_function_name(catalog, index, &spare)));
    put_number(&pprof->outer, FUNCTION_FILE, add_string(pprof, function->file));
    put_number(&pprof->outer, FUNCTION_LINE, function->line);
    end_outer(pprof, PROFILE_FUNCTION);

    put_number(&pprof->outer, LOCATION_ID, id);
    put_number(&pprof->outer, LOCATION_MAPPING, 1 + MIN(function->module, catalog->modules.count));
    put_number(&pprof->outer, LOCATION_ADDRESS, function->address);
    put_number(&pprof->inner, LINE_FUNCTION, id);
    put_number(&pprof->inner, LINE_NUMBER, function->line);
    put_part(&pprof->outer, LOCATION_LINE, &pprof->inner);
    end_outer(pprof, PROFILE_LOCATION);
}

static void put_samples(struct pprof *pprof, const struct tree_group *group, uint64_t key)
{
    const struct export_job *job = pprof->job;
    AUTO_FREE char *name = profile_group_label(job->profile, group);
    uint64_t label = add_string(pprof, name);

    for (struct stack_walk stacks = stack_walk_start(job, group->root); stack_walk_next(&stacks);) {
        if (!stacks.self && !stacks.calls && !stacks.samples)
            continue;

        for (size_t i = stacks.functions.count; i-- > 0;)
            buffer_put_varint(&pprof->inner, (uint64_t)stacks.functions.items[i] + 1);
        put_part(&pprof->outer, SAMPLE_LOCATIONS, &pprof->inner);
        put_figures(&pprof->inner, &stacks);
        put_part(&pprof->outer, SAMPLE_FIGURES, &pprof->inner);
        if (job->profile->tree->grouping != GROUP_NOTHING) {
            put_number(&pprof->inner, LABEL_KEY, key);
            put_number(&pprof->inner, LABEL_TEXT, label);
            put_part(&pprof->outer, SAMPLE_LABEL, &pprof->inner);
        }
        end_outer(pprof, PROFILE_SAMPLE);
    }
}

static bool write_pprof(const struct export_job *job, struct error *error)
{
    const struct catalog *catalog = job->catalog;
    struct pprof pprof = {.job = job};
    if (deflateInit2(&pprof.zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(error, ERROR_SYSTEM, "there is no memory to compress with");

    add_string(&pprof, "");
    put_types(&pprof);
    put_times(&pprof);
    put_mappings(&pprof);
    for (uint32_t i = 0; i < catalog->functions.count; i++)
        put_function(&pprof, i);

    uint64_t key = add_string(&pprof, "thread");
    vector_each(group, &job->profile->tree->groups)
        put_samples(&pprof, group, key);

    text_list notes = export_notes(job);
    if (job->profile->is_adaptive)
        vector_push(&notes, text_copy(trust_describe_placing(job->profile->choice)));
    vector_each(note, &notes)
        put_number(&pprof.profile, PROFILE_COMMENT, add_string(&pprof, *note));
    text_list_free(&notes);

    compress_pending(&pprof, Z_FINISH);
    deflateEnd(&pprof.zip);
    vector_free(&pprof.profile);
    vector_free(&pprof.outer);
    vector_free(&pprof.inner);
    return true;
}

const struct exporter pprof_exporter = {
    .name = "pprof",
    .summary = "for `go tool pprof`, Pyroscope and Parca",
    .is_binary = true,
    .wants_threads = true,
    .write = write_pprof,
};
