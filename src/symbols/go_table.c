#include "symbols/go_table.h"

#include "base/map.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define PREAMBLE_SIZE 8
#define WORDS_BEFORE_TEXT 2

#define FIELD_SIZE sizeof(uint32_t)
#define INDEX_ENTRY_SIZE (2 * FIELD_SIZE)
#define LONGEST_TEXT 65536

/* The fields of a function's description, which is _func in runtime/runtime2.go. */
enum go_field {
    GO_ENTRY = 0,
    GO_NAME = 1,
    GO_FILES = 5,
    GO_LINES = 6,
    GO_TABLE_COUNT = 7,
    GO_UNIT = 8,
    GO_FIELDS = 10, /* one more from 1.20 on; then come its tables' offsets, and its data's */
};

/* _PCDATA_InlTreeIndex and _FUNCDATA_InlTree. */
#define INLINING_TABLE 2
#define INLINING_DATA 3

/* Which fields of inlinedCall hold what. */
struct call_layout {
    unsigned fields;
    unsigned name;
    unsigned parent; /* the distance to an instruction that has the call's own position */
    unsigned line;   /* of the callee's definition; 0 if there is no such field */
};

static const struct call_layout call_of_1_18 = {5, 3, 4, 0};
static const struct call_layout call_of_1_20 = {4, 1, 2, 3};

static struct bytes from(struct bytes bytes, uint64_t offset)
{
    return bytes_take(&bytes, offset) ? bytes : bytes_over(NULL, 0);
}

static uint64_t field_at(struct bytes bytes, uint64_t number)
{
    bytes = from(bytes, number * FIELD_SIZE);
    return bytes_fixed(&bytes, FIELD_SIZE);
}

/* Null if it is empty, or does not end. */
static const char *text_at(struct bytes bytes, uint64_t offset)
{
    bytes = from(bytes, offset);

    bool ends = memchr(bytes.next, 0, MIN(bytes_left(&bytes), LONGEST_TEXT));
    return ends && *bytes.next ? (const char *)bytes.next : NULL;
}

/* The index pairs each function's start with its description. A last start ends the code. */
static uint64_t start_of(const struct go_table *table, uint64_t number)
{
    return field_at(table->functions, 2 * number);
}

static struct bytes description_of(const struct go_table *table, uint64_t number)
{
    return from(table->functions, field_at(table->functions, 2 * number + 1));
}

bool go_table_parse(struct go_table *table, struct bytes bytes)
{
    struct bytes header = bytes;
    struct go_table found = {0};

    *table = found;
    uint64_t magic = bytes_fixed(&header, FIELD_SIZE);
    uint64_t padding = bytes_fixed(&header, sizeof(uint16_t));
    found.quantum = (unsigned)bytes_fixed(&header, 1);
    found.word_size = (unsigned)bytes_fixed(&header, 1);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || !found.quantum ||
        (found.word_size != sizeof(uint32_t) && found.word_size != sizeof(uint64_t)))
        return false;

    found.is_before_1_20 = magic == MAGIC_1_18;
    found.count = bytes_fixed(&header, found.word_size);
    bytes_take(&header, found.word_size); /* the number of files */
    found.text = bytes_fixed(&header, found.word_size);

    struct bytes *parts[] = {&found.names, &found.units, &found.files, &found.values,
                             &found.functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = from(bytes, bytes_fixed(&header, found.word_size));

    if (header.failed || !found.count ||
        found.count >= bytes_left(&found.functions) / INDEX_ENTRY_SIZE ||
        field_at(description_of(&found, found.count - 1), GO_ENTRY) !=
            start_of(&found, found.count - 1))
        return false;

    *table = found;
    return true;
}

uint64_t go_table_text_offset(const struct go_table *table)
{
    return PREAMBLE_SIZE + (uint64_t)WORDS_BEFORE_TEXT * table->word_size;
}

void go_table_add_symbols(const struct go_table *table, symbol_table *symbols)
{
    for (uint64_t i = 0; i < table->count; i++) {
        const char *name = text_at(table->names, field_at(description_of(table, i), GO_NAME));
        uint64_t start = start_of(table, i);
        uint64_t end = start_of(table, i + 1);

        if (name && start < end)
            vector_push(symbols,
                        (struct symbol){table->text + start, end - start, name, RANK_GLOBAL});
    }
}

/*
 * A function's values are pairs: a change of value, in zigzag form, and for how much code the new
 * value holds. Returns false if they end before this distance from its start.
 */
static bool value_at(const struct go_table *table, uint64_t offset, uint64_t distance,
                     uint32_t *value)
{
    struct bytes pairs = from(table->values, offset);

    *value = UINT32_MAX;
    for (uint64_t end = 0; offset && end <= distance;) {
        uint32_t change = (uint32_t)bytes_varint(&pairs);
        if (pairs.failed || (!change && end))
            return false;

        *value += change >> 1 ^ -(change & 1);
        end += bytes_varint(&pairs) * table->quantum;
    }
    return offset && *value != UINT32_MAX;
}

/* Returns false if no function holds the address. */
static bool find_function(const struct go_table *table, uint64_t address, struct bytes *function,
                          uint64_t *distance)
{
    uint64_t offset = address - table->text;
    if (!table->count || offset < start_of(table, 0) || offset >= start_of(table, table->count))
        return false;

    uint64_t low = 0;
    for (uint64_t high = table->count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        *(start_of(table, middle) <= offset ? &low : &high) = middle;
    }

    *function = description_of(table, low);
    *distance = offset - start_of(table, low);
    return true;
}

static struct source_place place_in(const struct go_table *table, struct bytes function,
                                    uint64_t distance)
{
    uint32_t file;
    uint32_t line;
    if (!value_at(table, field_at(function, GO_FILES), distance, &file) ||
        !value_at(table, field_at(function, GO_LINES), distance, &line))
        return (struct source_place){0};

    uint64_t name = field_at(table->units, field_at(function, GO_UNIT) + file);
    return (struct source_place){text_copy(text_at(table->files, name)), line};
}

struct source_place go_table_place_at(const struct go_table *table, uint64_t address)
{
    struct bytes function;
    uint64_t distance;

    return find_function(table, address, &function, &distance) ? place_in(table, function, distance)
                                                               : (struct source_place){0};
}

/* Empty if the function has no inlined calls. Otherwise sets the offset of the table of them. */
static struct bytes find_calls(const struct go_table *table, struct bytes function,
                               uint64_t *indexes)
{
    uint64_t fields = GO_FIELDS + !table->is_before_1_20;
    uint64_t table_count = field_at(function, GO_TABLE_COUNT);
    uint64_t data_count = field_at(function, fields - 1) >> 24;
    uint64_t offset = field_at(function, fields + table_count + INLINING_DATA);
    if (table_count <= INLINING_TABLE || data_count <= INLINING_DATA || offset == UINT32_MAX)
        return bytes_over(NULL, 0);

    *indexes = field_at(function, fields + INLINING_TABLE);
    return from(table->data, offset);
}

void go_table_inlined_at(const struct go_table *table, uint64_t address, struct map *known,
                         inlined_list *found)
{
    const struct call_layout *layout = table->is_before_1_20 ? &call_of_1_18 : &call_of_1_20;
    struct bytes function;
    uint64_t distance;
    uint64_t indexes = 0;
    if (!bytes_left(&table->data) || !find_function(table, address, &function, &distance))
        return;

    struct bytes calls = find_calls(table, function, &indexes);
    size_t first = found->count;
    for (uint32_t index;
         found->count - first < MOST_INLINED && value_at(table, indexes, distance, &index);) {
        struct bytes call = from(calls, (uint64_t)index * layout->fields * FIELD_SIZE);
        uint64_t name = field_at(call, layout->name);
        if (bytes_left(&call) < layout->fields * FIELD_SIZE || !text_at(table->names, name))
            return;

        struct inlined *inlined = map_get_pointer(known, name);
        if (!inlined) {
            inlined = memory_new(struct inlined);
            *inlined =
                (struct inlined){text_at(table->names, name),
                                 {place_in(table, function, distance).file,
                                  layout->line ? (uint32_t)field_at(call, layout->line) : 0}};
            map_put(known, name, (uintptr_t)inlined);
        }
        vector_insert(found, first, inlined);
        distance = field_at(call, layout->parent);
    }
}
