#include "decode/pprof/tables.h"

#include "base/units.h"
#include "symbols/symbolizer.h"

#define MOST_ENTRIES (1U << 23)
#define MOST_STRINGS (1U << 24)
#define MOST_COMMENTS 64
#define MOST_LINES 1024 /* in a location: a function, and those that are inlined in it there */

bool pprof_tables_refuse(struct pprof_tables *tables, const char *reason)
{
    struct importer *importer = tables->importer;

    if (!importer->failed) {
        importer_fail(importer, ERROR_MALFORMED, "this pprof profile is cut or damaged: %s",
                      reason);
        error_advise(&importer->error, "copy or download it again, as binary data");
    }
    return false;
}

static bool check_room(struct pprof_tables *tables, size_t count, size_t limit, const char *things)
{
    return count < limit || importer_fail(tables->importer, ERROR_LIMIT, "it has more than %s %s",
                                          units_count(limit).text, things);
}

static bool read_values(struct pprof_tables *tables, struct bytes message, uint64_t *values)
{
    return protobuf_read_values(message, values) ||
           pprof_tables_refuse(tables, "an entry of a table cannot be read");
}

static struct pprof_type read_type(struct pprof_tables *tables, struct bytes message)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];

    read_values(tables, message, values);
    return (struct pprof_type){values[VALUE_TYPE], values[VALUE_UNIT]};
}

/* The id is the first field of all three kinds of entry. */
static void add_entry(struct pprof_tables *tables, struct pprof_table *table, struct bytes message)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];

    if (read_values(tables, message, values) &&
        check_room(tables, table->entries.count, MOST_ENTRIES, "locations, functions or mappings"))
        map_put(&table->by_id, values[LOCATION_ID],
                1 + vector_push(&table->entries, (struct pprof_entry){message}));
}

static void add_string(struct pprof_tables *tables, struct bytes string)
{
    if (!check_room(tables, tables->strings.count, MOST_STRINGS, "strings"))
        return;

    vector_push(&tables->strings, (uint32_t)tables->text.count);
    buffer_put(&tables->text, string.next, bytes_left(&string));
    vector_push(&tables->text, '\0');
}

static void take_field(struct pprof_tables *tables, const struct protobuf_field *field)
{
    switch (field->number) {
    case PROFILE_SAMPLE_TYPE:
        if (check_room(tables, tables->types.count, PPROF_MOST_SAMPLE_TYPES, "sample types"))
            vector_push(&tables->types, read_type(tables, field->bytes));
        break;
    case PROFILE_MAPPING:
        add_entry(tables, &tables->mappings, field->bytes);
        break;
    case PROFILE_LOCATION:
        add_entry(tables, &tables->locations, field->bytes);
        break;
    case PROFILE_FUNCTION:
        add_entry(tables, &tables->functions, field->bytes);
        break;
    case PROFILE_STRING:
        add_string(tables, field->bytes);
        break;
    case PROFILE_PERIOD_TYPE:
        tables->period_type = read_type(tables, field->bytes);
        break;
    case PROFILE_COMMENT:
        protobuf_append_numbers(field, MOST_COMMENTS, &tables->comments);
        break;
    default:
        if (field->number < COUNT_OF(tables->values))
            tables->values[field->number] = field->value;
    }
}

bool pprof_tables_read(struct pprof_tables *tables, struct bytes profile)
{
    for (struct protobuf_field field; !tables->importer->failed && protobuf_next(&profile, &field);)
        take_field(tables, &field);

    if (profile.failed)
        pprof_tables_refuse(tables, "a field is unknown or incomplete");
    else if (!tables->types.count)
        pprof_tables_refuse(tables, "it has no sample types");
    return !tables->importer->failed;
}

static void free_table(struct pprof_table *table)
{
    vector_free(&table->entries);
    map_free(&table->by_id);
}

void pprof_tables_free(struct pprof_tables *tables)
{
    vector_free(&tables->types);
    vector_free(&tables->comments);
    vector_free(&tables->text);
    vector_free(&tables->strings);
    vector_free(&tables->frames);
    free_table(&tables->mappings);
    free_table(&tables->locations);
    free_table(&tables->functions);
}

char *pprof_tables_string(struct pprof_tables *tables, uint64_t index)
{
    if (index < tables->strings.count)
        return (char *)tables->text.items + tables->strings.items[index];

    pprof_tables_refuse(tables, "it refers to a string that it does not hold");
    return "";
}

static struct pprof_entry *find_entry(const struct pprof_table *table, uint64_t id)
{
    uint64_t ordinal = map_get(&table->by_id, id);

    return ordinal ? &table->entries.items[ordinal - 1] : NULL;
}

/* Empty unless it is in hexadecimal, as Go's own build ids are not. */
static struct build_id parse_build_id(const char *text)
{
    struct build_id id = {0};
    size_t length = strnlen(text, 2 * BUILD_ID_LONGEST + 1);
    if (length % 2 || strspn(text, "0123456789abcdefABCDEF") != length)
        return id;

    for (; id.size < length / 2; id.size++) {
        char pair[] = {text[2 * id.size], text[2 * id.size + 1], '\0'};
        id.bytes[id.size] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return id;
}

static uint32_t module_of(struct pprof_tables *tables, struct pprof_entry *mapping)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];
    if (!mapping)
        return NO_MODULE;

    if (!mapping->is_decoded) {
        read_values(tables, mapping->message, values);
        struct module module = {
            pprof_tables_string(tables, values[MAPPING_FILE]),
            parse_build_id(pprof_tables_string(tables, values[MAPPING_BUILD_ID])),
        };
        mapping->first = importer_module(tables->importer, &module);
        mapping->is_decoded = true;
    }
    return mapping->first;
}

static struct image *image_of(struct pprof_tables *tables, struct pprof_entry *mapping)
{
    struct catalog *catalog = tables->importer->stream.catalog;
    struct error error;

    if (!mapping->was_sought) {
        mapping->image =
            image_cache_find(tables->images, &catalog->modules.items[mapping->first], &error);
        if (!mapping->image)
            diagnostics_warn(diagnostics_of(catalog), "binary-missing",
                             "{reason}; its functions are shown as addresses", error.cause);
    }
    mapping->was_sought = true;
    return mapping->image;
}

/* Without its binary, an address becomes an offset in that file, which is the same in every run. */
static uint32_t name_address(struct pprof_tables *tables, struct pprof_entry *mapping,
                             uint64_t address)
{
    struct function function = {.module = module_of(tables, mapping), .address = address};
    uint64_t values[PROTOBUF_MOST_FIELDS];

    if (function.module != NO_MODULE && read_values(tables, mapping->message, values)) {
        struct image *image = image_of(tables, mapping);
        uint64_t offset = address - values[MAPPING_START] + values[MAPPING_OFFSET];

        function.address = values[MAPPING_LIMIT] ? offset : address;
        if (image && (!values[MAPPING_LIMIT] || image_address_at(image, offset, &function.address)))
            symbolizer_describe(image, &function);
    }
    if (function.module == NO_MODULE && !address)
        function.name = text_copy(IMPORTER_UNKNOWN);

    uint32_t id = importer_function(tables->importer, &function);
    free(function.name);
    free(function.file);
    return id;
}

static uint32_t name_line(struct pprof_tables *tables, struct bytes line,
                          struct pprof_entry *mapping, uint64_t address)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];
    read_values(tables, line, values);

    const struct pprof_entry *entry = find_entry(&tables->functions, values[LINE_FUNCTION]);
    if (!entry && values[LINE_FUNCTION])
        pprof_tables_refuse(tables, "it refers to a function that it does not hold");
    if (!entry)
        return name_address(tables, mapping, address);

    read_values(tables, entry->message, values);
    char *name = pprof_tables_string(tables, values[FUNCTION_NAME]);
    char *file = pprof_tables_string(tables, values[FUNCTION_FILE]);
    struct function function = {
        .name = *name ? name : pprof_tables_string(tables, values[FUNCTION_SYSTEM_NAME]),
        .module = module_of(tables, mapping),
        .file = *file ? file : NULL,
        .line = values[FUNCTION_LINE] <= INT32_MAX ? (uint32_t)values[FUNCTION_LINE] : 0,
    };
    return *function.name ? importer_function(tables->importer, &function)
                          : name_address(tables, mapping, address);
}

/* Its last line is the function that holds the address. Those before are inlined in that. */
static void decode_location(struct pprof_tables *tables, struct pprof_entry *location)
{
    uint64_t values[PROTOBUF_MOST_FIELDS];
    AUTO_FREE VECTOR(struct bytes) lines = {0};
    struct bytes message = location->message;

    read_values(tables, message, values);
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == LOCATION_LINE &&
            check_room(tables, lines.count, MOST_LINES, "functions inlined at one address"))
            vector_push(&lines, field.bytes);
    }
    if (tables->hides_inlined && lines.count)
        vector_drop_leading(&lines, lines.count - 1);

    struct pprof_entry *mapping = find_entry(&tables->mappings, values[LOCATION_MAPPING]);
    location->is_decoded = true;
    location->first = (uint32_t)tables->frames.count;
    location->count = (uint32_t)MAX(lines.count, 1);
    vector_each(line, &lines)
        vector_push(&tables->frames, name_line(tables, *line, mapping, values[LOCATION_ADDRESS]));
    if (!lines.count)
        vector_push(&tables->frames, name_address(tables, mapping, values[LOCATION_ADDRESS]));
}

void pprof_tables_add_frames(struct pprof_tables *tables, uint64_t id, id_list *stack)
{
    struct pprof_entry *location = find_entry(&tables->locations, id);
    if (!location) {
        pprof_tables_refuse(tables, "it refers to a location that it does not hold");
        return;
    }

    if (!location->is_decoded)
        decode_location(tables, location);
    if (!importer_check_depth(tables->importer, stack->count + location->count))
        return;

    for (uint32_t i = 0; i < location->count; i++)
        vector_push(stack, tables->frames.items[location->first + i]);
}
