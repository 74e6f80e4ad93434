#include "file/catalog_codec.h"

#include "file/chunk.h"
#include "file/version1.h"
#include "model/recording.h"

#define ENOUGH_FOR_ONE_CHUNK (1U << 20)
#define MOST_MESSAGES 1000
#define MOST_FIELDS 32

enum entry_tag {
    ENTRY_PROFILE = 1, /* only in version 1 */
    ENTRY_MODULE,
    ENTRY_ADDRESS,
    ENTRY_FUNCTION,
    ENTRY_THREAD,
    ENTRY_PHASE,
    ENTRY_GAP_TEXT, /* only in version 1, like the next two */
    ENTRY_METADATA_TEXT,
    ENTRY_WARNING_TEXT,
    ENTRY_SITE,
    ENTRY_TRACK_TYPE,
    ENTRY_TRACK,
    ENTRY_GAP,
    ENTRY_METADATA,
    ENTRY_WARNING,
};

struct encoder {
    byte_buffer fields;
    byte_buffer *entries;
    byte_buffer *addresses;
};

static void put_number(struct encoder *encoder, uint64_t number)
{
    buffer_put_varint(&encoder->fields, number);
}

static void put_text(struct encoder *encoder, const char *text)
{
    buffer_put_text(&encoder->fields, text);
}

static void copy_entry(const struct encoder *encoder, enum entry_tag tag, byte_buffer *output)
{
    buffer_put_varint(output, tag);
    buffer_put_field(output, encoder->fields.items, encoder->fields.count);
}

static void end_entry(struct encoder *encoder, enum entry_tag tag)
{
    copy_entry(encoder, tag, encoder->entries);
    encoder->fields.count = 0;
}

static void encode_type(struct encoder *encoder, const struct track_type *type)
{
    put_number(encoder, type->id);
    put_number(encoder, type->kind);
    put_text(encoder, type->source);
    put_number(encoder, type->capabilities);
    put_number(encoder, type->clock);
    put_number(encoder, type->unit);
    put_number(encoder, type->weight_unit);
    put_text(encoder, type->event);
    end_entry(encoder, ENTRY_TRACK_TYPE);
}

/* Sources change their types as they learn more, so they are written whenever they differ. */
static void encode_types(struct encoder *encoder, const struct catalog *catalog,
                         struct catalog_mark *mark)
{
    AUTO_FREE byte_buffer types = {0};
    struct encoder apart = {.entries = &types};

    vector_each(type, &catalog->types)
        encode_type(&apart, *type);

    uint32_t checksum = chunk_checksum(types.items, types.count);
    if (types.count && (!mark->has_begun || checksum != mark->types_checksum)) {
        buffer_put(encoder->entries, types.items, types.count);
        buffer_put(encoder->addresses, types.items, types.count);
    }
    mark->types_checksum = checksum;
    vector_free(&apart.fields);
}

static void put_message(struct encoder *encoder, const struct message *message)
{
    put_text(encoder, message->code);
    put_text(encoder, message->text);
    put_number(encoder, message->fields.count);
    vector_each(field, &message->fields) {
        put_text(encoder, field->name);
        put_number(encoder, field->type);
        put_number(encoder, field->number);
        put_text(encoder, field->text);
    }
}

static void encode_diagnostics(struct encoder *encoder, struct diagnostics *diagnostics,
                               struct catalog_mark *mark)
{
    pthread_mutex_lock(&diagnostics->lock);
    if (mark->diagnostics_changes != diagnostics->changes) {
        vector_each(gap, &diagnostics->gaps) {
            put_message(encoder, &gap->cause);
            put_text(encoder, gap->remedy);
            put_number(encoder, gap->count);
            put_number(encoder, gap->lost);
            end_entry(encoder, ENTRY_GAP);
        }
        vector_each(warning, &diagnostics->warnings) {
            put_message(encoder, warning);
            end_entry(encoder, ENTRY_WARNING);
        }
    }
    mark->diagnostics_changes = diagnostics->changes;
    pthread_mutex_unlock(&diagnostics->lock);
}

static void encode_metadata(struct encoder *encoder, struct metadata *metadata,
                            struct catalog_mark *mark)
{
    pthread_mutex_lock(&metadata->lock);
    if (mark->metadata_changes != metadata->changes) {
        vector_each(entry, &metadata->entries) {
            put_message(encoder, entry);
            end_entry(encoder, ENTRY_METADATA);
        }
    }
    mark->metadata_changes = metadata->changes;
    pthread_mutex_unlock(&metadata->lock);
}

static void encode_module(struct encoder *encoder, size_t id, const struct module *module)
{
    put_number(encoder, id);
    put_text(encoder, module->path);
    buffer_put_field(&encoder->fields, module->build_id.bytes, module->build_id.size);
    copy_entry(encoder, ENTRY_MODULE, encoder->addresses);
    end_entry(encoder, ENTRY_MODULE);
}

static void encode_function(struct encoder *encoder, size_t id, const struct function *function)
{
    put_number(encoder, id);
    put_number(encoder, (uint32_t)(function->module + 1));
    put_number(encoder, function->address);
    copy_entry(encoder, ENTRY_ADDRESS, encoder->addresses);

    put_text(encoder, function->name);
    put_text(encoder, function->file);
    put_number(encoder, function->line);
    put_number(encoder, (unsigned)function->is_inferred | (unsigned)function->is_inlined << 1 |
                            (unsigned)function->is_counted << 2 |
                            (unsigned)function->lacks_calls << 3);
    end_entry(encoder, ENTRY_FUNCTION);
}

static void encode_site(struct encoder *encoder, const struct site *site)
{
    put_number(encoder, site->address);
    put_number(encoder, site->function);
    end_entry(encoder, ENTRY_SITE);
}

static void encode_track(struct encoder *encoder, const struct catalog *catalog, uint32_t id)
{
    const struct track *track = &catalog->tracks.items[id];
    const struct thread *thread = catalog_thread_of(catalog, id);

    put_number(encoder, track->thread);
    put_number(encoder, thread->pid);
    put_number(encoder, thread->tid);
    put_text(encoder, thread->name);
    end_entry(encoder, ENTRY_THREAD);

    put_number(encoder, id);
    put_number(encoder, track->type->id);
    put_number(encoder, track->thread);
    put_number(encoder, track->is_of_processor ? 1 + (uint64_t)track->processor : 0);
    put_number(encoder, track->probe_cost);
    copy_entry(encoder, ENTRY_TRACK, encoder->addresses);
    end_entry(encoder, ENTRY_TRACK);
}

static void encode_phase(struct encoder *encoder, const struct phase *phase)
{
    put_text(encoder, phase->name);
    put_number(encoder, phase->pid);
    put_number(encoder, phase->start);
    put_number(encoder, phase->end - phase->start);
    put_number(encoder, phase->cycles);
    if (phase->stack_is) {
        put_number(encoder, phase->stack);
        put_number(encoder, phase->stack_is);
    }
    end_entry(encoder, ENTRY_PHASE);
}

bool catalog_encode(struct catalog *catalog, struct catalog_mark *mark, byte_buffer *entries,
                    byte_buffer *addresses)
{
    struct encoder encoder = {.entries = entries, .addresses = addresses};

    pthread_mutex_lock(&catalog->lock);
    encode_types(&encoder, catalog, mark);
    encode_diagnostics(&encoder, diagnostics_of(catalog), mark);
    encode_metadata(&encoder, metadata_of(catalog), mark);
    mark->has_begun = true;

    while (entries->count < ENOUGH_FOR_ONE_CHUNK) {
        if (mark->modules < catalog->modules.count) {
            encode_module(&encoder, mark->modules, &catalog->modules.items[mark->modules]);
            mark->modules++;
        } else if (mark->functions < catalog->functions.count) {
            encode_function(&encoder, mark->functions, &catalog->functions.items[mark->functions]);
            mark->functions++;
        } else if (mark->function_changes < catalog->function_changes.count) {
            uint32_t id = catalog->function_changes.items[mark->function_changes++];
            encode_function(&encoder, id, &catalog->functions.items[id]);
        } else if (mark->sites < catalog->sites.count) {
            encode_site(&encoder, &catalog->sites.items[mark->sites++]);
        } else if (mark->track_changes < catalog->track_changes.count) {
            encode_track(&encoder, catalog, catalog->track_changes.items[mark->track_changes++]);
        } else if (mark->phases < catalog->phases.count) {
            encode_phase(&encoder, &catalog->phases.items[mark->phases++]);
        } else {
            break;
        }
    }
    pthread_mutex_unlock(&catalog->lock);

    vector_free(&encoder.fields);
    return entries->count >= ENOUGH_FOR_ONE_CHUNK;
}

static enum unit decode_unit(struct bytes *fields)
{
    uint64_t unit = bytes_varint(fields);
    return unit < UNITS ? (enum unit)unit : UNIT_TICKS;
}

static bool decode_profile(struct catalog *catalog, struct bytes *fields)
{
    AUTO_FREE char *source = bytes_text(fields);
    enum unit unit = decode_unit(fields);
    unsigned capabilities = (unsigned)bytes_varint(fields);
    enum unit weight_unit = decode_unit(fields);

    version1_set_profile(catalog, source ? source : "unknown", unit, capabilities, weight_unit,
                         bytes_left(fields) ? decode_unit(fields) : UNIT_NANOSECONDS);
    return true;
}

/* A kind that a later format adds is left out. It is listed as states, for want of a name. */
static bool decode_type(struct catalog *catalog, struct bytes *fields)
{
    uint64_t id = bytes_varint(fields);
    uint64_t kind = bytes_varint(fields);
    if (!diagnostics_check_limit(diagnostics_of(catalog), id, MOST_TRACK_TYPES, "types of track"))
        return false;

    AUTO_FREE char *source = bytes_text(fields);
    struct track_type type = {.kind = kind < TRACK_KINDS ? (enum track_kind)kind : TRACK_STATES,
                              .source = source ? source : "unknown"};
    type.capabilities = (unsigned)bytes_varint(fields) | (kind < TRACK_KINDS ? 0 : IS_LEFT_OUT);
    type.clock = decode_unit(fields);
    type.unit = decode_unit(fields);
    type.weight_unit = decode_unit(fields);
    type.event = bytes_text(fields);

    catalog_set_type(catalog, (uint32_t)id, type);
    free(type.event);
    return true;
}

static bool decode_track(struct catalog *catalog, struct bytes *fields)
{
    uint64_t id = bytes_varint(fields);
    uint64_t type = bytes_varint(fields);
    uint64_t thread = bytes_varint(fields);
    uint64_t processor = bytes_varint(fields);
    if (!diagnostics_check_limit(diagnostics_of(catalog), MAX(id, thread), MOST_TRACKS,
                                 "threads") ||
        type >= MOST_TRACK_TYPES)
        return false;

    catalog_set_track(catalog, (uint32_t)id,
                      (struct track){catalog_reach_type(catalog, (uint32_t)type), (uint32_t)thread,
                                     processor != 0, (uint32_t)processor - (processor != 0),
                                     (uint32_t)bytes_varint(fields)});
    return true;
}

static bool decode_module(struct catalog *catalog, struct bytes *fields)
{
    uint64_t id = bytes_varint(fields);
    if (!diagnostics_check_limit(diagnostics_of(catalog), id, MOST_MODULES, "modules"))
        return false;

    struct module *module = vector_reach(&catalog->modules, id);
    text_replace(&module->path, bytes_text(fields));

    struct bytes build_id = bytes_field(fields);
    module->build_id.size = MIN(bytes_left(&build_id), BUILD_ID_LONGEST);
    memcpy(module->build_id.bytes, build_id.next, module->build_id.size);
    return true;
}

static bool decode_function(struct catalog *catalog, struct bytes *fields, bool has_name)
{
    uint64_t id = bytes_varint(fields);
    uint64_t module = bytes_varint(fields);
    if (!diagnostics_check_limit(diagnostics_of(catalog), id, MOST_FUNCTIONS, "functions") ||
        module > MOST_MODULES)
        return false;

    while (catalog->functions.count <= id)
        catalog_add_function(catalog, &(struct function){.module = NO_MODULE});
    if (module)
        vector_reach(&catalog->modules, module - 1);

    struct function *function = &catalog->functions.items[id];
    function->module = (uint32_t)module - 1;
    function->address = bytes_varint(fields);
    if (has_name) {
        text_replace(&function->name, bytes_text(fields));
        text_replace(&function->file, bytes_text(fields));
        function->line = (uint32_t)bytes_varint(fields);

        uint64_t flags = bytes_varint(fields);
        function->is_inferred = flags & 1;
        function->is_inlined = flags >> 1 & 1;
        function->is_counted = flags >> 2 & 1;
        function->lacks_calls = flags >> 3 & 1;
    }
    return true;
}

static bool decode_site(struct catalog *catalog, struct bytes *fields)
{
    uint64_t address = bytes_varint(fields);
    uint64_t function = bytes_varint(fields);
    if (function >= catalog->functions.count)
        return false;

    catalog_add_site(catalog, &(struct site){address, (uint32_t)function});
    return true;
}

static bool decode_thread(struct catalog *catalog, struct bytes *fields, unsigned version)
{
    uint64_t id = bytes_varint(fields);
    if (!diagnostics_check_limit(diagnostics_of(catalog), id, MOST_THREADS, "threads"))
        return false;

    struct thread *thread = vector_reach(&catalog->threads, id);
    thread->pid = bytes_varint(fields);
    thread->tid = bytes_varint(fields);
    text_replace(&thread->name, bytes_text(fields));
    if (version == 1)
        version1_set_track(catalog, (uint32_t)id, (uint32_t)bytes_varint(fields));
    return true;
}

static bool decode_phase(struct catalog *catalog, struct bytes *fields)
{
    struct phase phase = {.name = bytes_text(fields)};
    phase.pid = bytes_varint(fields);
    phase.start = bytes_varint(fields);
    phase.end = phase.start + bytes_varint(fields);
    phase.cycles = bytes_left(fields) ? bytes_varint(fields) : 0;
    phase.stack = bytes_left(fields) ? bytes_varint(fields) : 0;

    uint64_t stack_is = bytes_left(fields) ? bytes_varint(fields) : 0;
    phase.stack_is = stack_is <= PHASE_STACK_AT_LEAST ? stack_is : PHASE_STACK_UNKNOWN;

    if (phase.end >= phase.start)
        catalog_add_phase(catalog, &phase);
    free(phase.name);
    return phase.end >= phase.start;
}

static struct message decode_message(struct bytes *fields)
{
    struct message message = {.code = bytes_text_or_empty(fields)};
    message.text = bytes_text_or_empty(fields);

    uint64_t count = bytes_varint(fields);
    fields->failed = fields->failed || count > MOST_FIELDS;
    for (uint64_t i = 0; i < count && !fields->failed; i++) {
        struct field field = {.name = bytes_text_or_empty(fields)};
        field.type = (enum field_type)bytes_varint(fields);
        field.number = bytes_varint(fields);
        field.text = bytes_text_or_empty(fields);
        vector_push(&message.fields, field);
    }
    return message;
}

/* Frees a message that cannot be kept beside `count` others. */
static bool check_message(struct message *message, const struct bytes *fields, size_t count)
{
    bool is_valid = !fields->failed && message->code[0] && count < MOST_MESSAGES;

    if (!is_valid)
        message_free(message);
    return is_valid;
}

/* An entry has the totals so far, and replaces an earlier one of its cause. */
static bool decode_gap(struct catalog *catalog, struct message cause, struct bytes *fields)
{
    if (!check_message(&cause, fields, diagnostics_of(catalog)->gaps.count))
        return false;

    AUTO_FREE char *remedy = bytes_text_or_empty(fields);
    struct gap *gap = diagnostics_add_gaps(diagnostics_of(catalog), cause, remedy, 0, 0);
    gap->count = bytes_varint(fields);
    gap->lost = bytes_varint(fields);
    return true;
}

static bool decode_metadata(struct catalog *catalog, struct message entry,
                            const struct bytes *fields)
{
    if (!check_message(&entry, fields, metadata_of(catalog)->entries.count))
        return false;

    metadata_put(metadata_of(catalog), entry);
    return true;
}

static bool decode_warning(struct catalog *catalog, struct message warning,
                           const struct bytes *fields)
{
    if (!check_message(&warning, fields, 0))
        return false;

    diagnostics_add_warning(diagnostics_of(catalog), warning);
    return true;
}

static bool decode_entry(struct catalog *catalog, uint64_t tag, struct bytes *fields,
                         unsigned version)
{
    switch (tag) {
    case ENTRY_PROFILE:
        return decode_profile(catalog, fields);
    case ENTRY_MODULE:
        return decode_module(catalog, fields);
    case ENTRY_ADDRESS:
    case ENTRY_FUNCTION:
        return decode_function(catalog, fields, tag == ENTRY_FUNCTION);
    case ENTRY_SITE:
        return decode_site(catalog, fields);
    case ENTRY_THREAD:
        return decode_thread(catalog, fields, version);
    case ENTRY_TRACK_TYPE:
        return decode_type(catalog, fields);
    case ENTRY_TRACK:
        return decode_track(catalog, fields);
    case ENTRY_PHASE:
        return decode_phase(catalog, fields);
    case ENTRY_GAP:
        return decode_gap(catalog, decode_message(fields), fields);
    case ENTRY_GAP_TEXT:
        return decode_gap(catalog, version1_read_gap(fields), fields);
    case ENTRY_METADATA:
        return decode_metadata(catalog, decode_message(fields), fields);
    case ENTRY_METADATA_TEXT:
        return decode_metadata(catalog, version1_read_metadata(fields), fields);
    case ENTRY_WARNING:
        return decode_warning(catalog, decode_message(fields), fields);
    case ENTRY_WARNING_TEXT:
        return decode_warning(catalog, version1_read_warning(fields), fields);
    default:
        return true;
    }
}

bool catalog_decode(struct catalog *catalog, struct bytes entries, unsigned version)
{
    while (bytes_left(&entries)) {
        uint64_t tag = bytes_varint(&entries);
        struct bytes fields = bytes_field(&entries);
        if (entries.failed || !decode_entry(catalog, tag, &fields, version) || fields.failed)
            return false;
    }
    return true;
}
