#include "symbols/jit_code.h"

#include <ctype.h>

#define BUCKET_BITS 10
#define BUCKET_COST 96
#define MOST_MEMORY (256 * MEBIBYTE)
#define LARGEST_RANGE (64 * MEBIBYTE)
#define LONGEST_NAME 4096
#define LONGEST_LINE (256 * KIBIBYTE)

/* How far back a search goes among the ranges of one bucket. */
#define MOST_SEARCHED 4096
#define MOST_OUTDATED 64

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_HAS_PROCESSOR_CLOCK 1
#define RECORD_PREFIX_SIZE 16
#define LOAD_FIELDS_SIZE 40

enum dump_record {
    DUMP_CODE_LOAD,
    DUMP_CODE_MOVE
};

static const char *keep_name(struct jit_code *code, struct bytes text)
{
    size_t length = strnlen((const char *)text.next, MIN(bytes_left(&text), LONGEST_NAME));
    if (!length)
        return NULL;

    AUTO_FREE char *name = text_copy_bytes(text.next, length);
    uint64_t *is_known = string_map_at(&code->names, name);
    code->memory += *is_known ? 0 : length + BUCKET_COST;
    *is_known = true;
    return CONTAINER_OF(is_known, struct string_entry, value)->key;
}

/* A compiler that buffers its file tells of new code after samples have got the old code's name. */
static void note_outdated(struct jit_code *code, const id_list *bucket, const struct jit_range *new)
{
    for (size_t i = bucket->count; i-- > 0 && bucket->count - i <= MOST_OUTDATED;) {
        struct jit_range *old = &code->ranges.items[bucket->items[i]];
        if (old->last_use > new->arrival.end && old->start < new->end &&new->start < old->end &&
            old->name != new->name) {
            code->outdated += old->uses;
            old->uses = 0;
        }
    }
}

static void add_range(struct jit_code *code, uint64_t start, uint64_t size, const char *name,
                      struct time_range arrival)
{
    if (code->memory > MOST_MEMORY)
        code->fault = "names too much code";
    if (!size || size > LARGEST_RANGE || start + size < start || code->fault)
        return;

    /* Threads may write their records a little out of order. */
    if (code->ranges.count)
        arrival.start = MAX(arrival.start, vector_last(&code->ranges)->arrival.start);
    arrival.end = MAX(arrival.end, arrival.start);

    struct jit_range range = {start, start + size, name, arrival};
    uint32_t id = (uint32_t)vector_push(&code->ranges, range);
    code->memory += sizeof(range);
    for (uint64_t key = start >> BUCKET_BITS; key <= (range.end - 1) >> BUCKET_BITS; key++) {
        size_t index = map_index(&code->buckets_by_address, key, &code->buckets, (id_list){0});
        id_list *bucket = &code->buckets.items[index];

        note_outdated(code, bucket, &range);
        code->memory += bucket->count ? 2 * sizeof(id) : BUCKET_COST;
        vector_push(bucket, id);
    }
}

/* With "0x" or without, and the blanks after it. */
static uint64_t take_hexadecimal(struct bytes *line)
{
    uint64_t number = 0;

    if (bytes_left(line) > 2 && memcmp(line->next, "0x", 2) == 0)
        bytes_take(line, 2);
    while (bytes_left(line) && isxdigit(*line->next) && !(number >> 60)) {
        int digit = tolower((int)bytes_fixed(line, 1));
        number = number << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }

    line->failed |= !bytes_left(line) || !isblank(*line->next);
    while (bytes_left(line) && isblank(*line->next))
        bytes_take(line, 1);
    return number;
}

/* A line is START SIZE NAME. Any other is passed over, as a name may hold a line break. */
uint64_t jit_code_take_map(struct jit_code *code, struct bytes text, struct time_range written)
{
    const uint8_t *first = text.next;

    for (const uint8_t *end; !code->fault && (end = memchr(text.next, '\n', bytes_left(&text)));) {
        size_t length = (size_t)(end - text.next);
        struct bytes line = bytes_over(bytes_take(&text, length + 1), length);
        uint64_t start = take_hexadecimal(&line);
        uint64_t size = take_hexadecimal(&line);

        const char *name = line.failed ? NULL : keep_name(code, line);
        if (name)
            add_range(code, start, size, name, written);
    }
    if (!code->fault && bytes_left(&text) > LONGEST_LINE)
        code->fault = "is no perf map";
    return (uint64_t)(text.next - first);
}

static bool holds(const struct jit_range *range, uint64_t address)
{
    return range->start <= address && address < range->end;
}

static const id_list *bucket_at(const struct jit_code *code, uint64_t address)
{
    static const id_list empty;
    uint64_t ordinal = map_get(&code->buckets_by_address, address >> BUCKET_BITS);

    return ordinal ? &code->buckets.items[ordinal - 1] : &empty;
}

static size_t count_arrived(const struct jit_code *code, const id_list *bucket, uint64_t time)
{
    return vector_count_leading(id, bucket, code->ranges.items[*id].arrival.start <= time);
}

/* The latest that may have been there. Sets `is_doubtful` if one before it may still have been. */
static struct jit_range *find_range(const struct jit_code *code, uint64_t address, uint64_t time,
                                    bool *is_doubtful)
{
    const id_list *bucket = bucket_at(code, address);
    size_t arrived = count_arrived(code, bucket, time);
    struct jit_range *found = NULL;

    for (size_t i = arrived; i-- > 0 && arrived - i <= MOST_SEARCHED && !*is_doubtful;) {
        struct jit_range *range = &code->ranges.items[bucket->items[i]];
        if (!holds(range, address))
            continue;

        found = found ? found : range;
        *is_doubtful = range->name != found->name;
        if (range->arrival.end <= time)
            break;
    }
    return found;
}

struct jit_name jit_code_find(struct jit_code *code, uint64_t address, uint64_t time)
{
    bool is_doubtful = false;
    struct jit_range *range = find_range(code, address, time, &is_doubtful);
    if (!range)
        return (struct jit_name){0};

    range->uses++;
    range->last_use = MAX(range->last_use, time);
    return (struct jit_name){range->name, is_doubtful};
}

struct jit_name jit_code_find_late(struct jit_code *code, uint64_t address, uint64_t time)
{
    struct jit_name found = jit_code_find(code, address, time);
    const id_list *bucket = bucket_at(code, address);
    size_t arrived = count_arrived(code, bucket, time);

    for (size_t i = arrived; !found.name && i < MIN(bucket->count, arrived + MOST_SEARCHED); i++) {
        const struct jit_range *range = &code->ranges.items[bucket->items[i]];
        if (holds(range, address) && range->arrival.start < range->arrival.end)
            return jit_code_find(code, address, range->arrival.start);
    }
    return found;
}

/* Returns its size. */
static uint64_t take_header(struct jit_code *code, struct bytes header)
{
    uint64_t magic = bytes_fixed(&header, sizeof(uint32_t));
    bytes_take(&header, sizeof(uint32_t)); /* the version */
    uint64_t size = bytes_fixed(&header, sizeof(uint32_t));
    bytes_take(&header, 3 * sizeof(uint32_t) + sizeof(uint64_t)); /* machine, pid and time */
    uint64_t flags = bytes_fixed(&header, sizeof(uint64_t));
    if (header.failed)
        return 0;

    if (magic != DUMP_MAGIC || size < DUMP_HEADER_SIZE)
        code->fault = "is no little-endian jitdump";
    code->has_header = true;
    code->has_own_clock = flags & DUMP_HAS_PROCESSOR_CLOCK;
    return size;
}

static void take_record(struct jit_code *code, uint64_t kind, struct bytes body,
                        struct time_range arrival)
{
    bytes_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and virtual address */
    uint64_t start = bytes_fixed(&body, sizeof(uint64_t));
    uint64_t target = kind == DUMP_CODE_MOVE ? bytes_fixed(&body, sizeof(uint64_t)) : start;
    uint64_t size = bytes_fixed(&body, sizeof(uint64_t));
    bytes_take(&body, sizeof(uint64_t)); /* its number */

    if (body.failed) {
        code->fault = "is damaged";
    } else if (kind == DUMP_CODE_LOAD) {
        add_range(code, start, size, keep_name(code, body), arrival);
    } else {
        const struct jit_range *old = find_range(code, start, UINT64_MAX, &(bool){false});
        const char *name = old ? old->name : NULL;

        /* With no time for the move, samples at the old place are taken to be from before it. */
        if (arrival.start == arrival.end)
            add_range(code, start, size, NULL, arrival);
        add_range(code, target, size, name, arrival);
    }
}

uint64_t jit_code_take_dump(struct jit_code *code, struct bytes bytes, struct time_range written,
                            bool is_monotonic)
{
    uint64_t taken = code->has_header ? 0 : take_header(code, bytes);

    while (code->has_header && !code->fault) {
        struct bytes record = bytes;
        bytes_take(&record, taken);
        uint64_t kind = bytes_fixed(&record, sizeof(uint32_t));
        uint64_t size = bytes_fixed(&record, sizeof(uint32_t));
        uint64_t time = bytes_fixed(&record, sizeof(uint64_t));
        if (record.failed || !size)
            break;
        if (size < RECORD_PREFIX_SIZE) {
            code->fault = "is damaged";
            break;
        }

        if (kind == DUMP_CODE_LOAD || kind == DUMP_CODE_MOVE) {
            size_t needed = MIN(size - RECORD_PREFIX_SIZE, LOAD_FIELDS_SIZE + LONGEST_NAME);
            if (bytes_left(&record) < needed)
                break;

            bool is_timed = is_monotonic && !code->has_own_clock;
            take_record(code, kind, bytes_over(record.next, needed),
                        is_timed ? (struct time_range){time, time} : written);
        }
        taken += size;
    }
    return taken;
}

void jit_code_free(struct jit_code *code)
{
    vector_each(bucket, &code->buckets)
        vector_free(bucket);
    vector_free(&code->buckets);
    vector_free(&code->ranges);
    map_free(&code->buckets_by_address);
    string_map_free(&code->names);
}
