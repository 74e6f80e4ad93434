/* From columns back to events. */
#include "file/columns.h"

#include "file/version1.h"

#include <endian.h>

struct column_decoder {
    struct column_cursor cursor;
    struct column_position *position;
    struct catalog *catalog;
    struct batcher *batcher;
};

struct column_cursor column_cursor_start(const struct columns *columns, unsigned version)
{
    return (struct column_cursor){
        .operations = (const void *)columns->operations.items,
        .deltas = columns->deltas.items,
        .left = columns->deltas.count,
        .extras = bytes_over(columns->extras.items, columns->extras.count),
        .version = version,
    };
}

uint64_t column_cursor_long_delta(struct column_cursor *cursor)
{
    return bytes_varint(&cursor->extras);
}

static bool take_detail(struct column_cursor *cursor, struct detail *detail, uint64_t *values)
{
    uint64_t type = cursor->version > 1 ? bytes_varint(&cursor->extras) : 0;
    uint64_t count = bytes_varint(&cursor->extras);
    if (count > DETAIL_MOST_VALUES)
        return false;

    for (size_t i = 0; i < count; i++)
        values[i] = bytes_varint(&cursor->extras);
    *detail = (struct detail){(enum detail_type)MIN(type, DETAIL_TYPES), values, count,
                              bytes_text(&cursor->extras)};
    return true;
}

bool column_cursor_next(struct column_cursor *cursor, struct event *event, struct detail *detail,
                        uint64_t values[DETAIL_MOST_VALUES])
{
    unsigned operation = le16toh(*cursor->operations++);
    uint64_t delta = *cursor->deltas++;
    cursor->left--;
    if (delta == LONG_DELTA)
        delta = column_cursor_long_delta(cursor);

    bool is_plain = operation == 0 || operation >= FIRST_ENTER;
    unsigned kind = is_plain ? operation != 0 : (operation & ~HAS_DETAIL) - 1;
    uint64_t id = !is_plain   ? bytes_varint(&cursor->extras)
                  : operation ? operation - FIRST_ENTER
                              : 0;

    /* A later format may add kinds, which leave the stack alone. Their time still passes. */
    *event = kind < EVENT_KINDS ? (struct event){delta, (uint32_t)id, (uint16_t)kind}
                                : (struct event){delta, 0, EVENT_TICK};
    event->detail = !is_plain && operation & HAS_DETAIL;
    return id <= UINT32_MAX && (!event->detail || take_detail(cursor, detail, values)) &&
           !cursor->extras.failed;
}

bool columns_may_push(const struct catalog *catalog, uint64_t depth, uint64_t function)
{
    struct diagnostics *diagnostics = diagnostics_of(catalog);

    return LIKELY(depth < MOST_STACK_DEPTH && function < MOST_FUNCTIONS) ||
           (diagnostics_check_limit(diagnostics, depth, MOST_STACK_DEPTH, "frames in a stack") &&
            diagnostics_check_limit(diagnostics, function, MOST_FUNCTIONS, "functions"));
}

void columns_require_function(struct catalog *catalog, uint32_t function)
{
    while (catalog->functions.count <= function)
        catalog_add_function(catalog, &(struct function){.module = NO_MODULE});
}

/* A state lasts from the event before it, so a track that is joined midway needs one. */
static bool lacks_start(const struct column_decoder *decoder)
{
    const struct catalog *catalog = decoder->catalog;
    uint32_t track = decoder->batcher->track;

    return track < catalog->tracks.count && catalog_type_of(catalog, track)->kind == TRACK_STATES &&
           decoder->cursor.left && le16toh(*decoder->cursor.operations) != 1 + EVENT_TICK;
}

/* Whoever takes a wait may rely on the ids in it. */
static bool check_wait(struct catalog *catalog, uint64_t *values, size_t count)
{
    if (count > WAIT_WAKER && values[WAIT_WAKER] > catalog->tracks.count)
        values[WAIT_WAKER] = 0;

    for (size_t i = WAIT_WAKER_STACK; i < count; i++) {
        if (!columns_may_push(catalog, 0, values[i]))
            return false;
        columns_require_function(catalog, (uint32_t)values[i]);
    }
    return true;
}

static bool decode_checkpoint(struct column_decoder *decoder, uint64_t start, bool continues)
{
    struct column_position *position = decoder->position;
    struct bytes *extras = &decoder->cursor.extras;
    uint64_t depth = bytes_varint(extras);
    if ((depth && !columns_may_push(decoder->catalog, depth - 1, 0)) ||
        depth > bytes_left(extras) || start < position->time)
        return false;

    continues = continues && depth == position->depth && start == position->time;
    if (!continues) {
        for (; position->depth; position->depth--)
            batcher_add(decoder->batcher, EVENT_POP, 0, position->time);
        position->time = start;
        if (lacks_start(decoder))
            batcher_add(decoder->batcher, EVENT_SKIP, SKIP_BOOKKEEPING, start);
    }

    for (uint64_t i = 0; i < depth; i++) {
        uint64_t function = bytes_varint(extras);
        if (extras->failed || !columns_may_push(decoder->catalog, i, function))
            return false;

        columns_require_function(decoder->catalog, (uint32_t)function);
        if (!continues) {
            batcher_add(decoder->batcher, EVENT_PUSH, (uint32_t)function, start);
            position->depth++;
        }
    }
    return !extras->failed;
}

/* Decodes one event of any kind. */
static bool decode_event(struct column_decoder *decoder)
{
    struct column_position *position = decoder->position;
    struct catalog *catalog = decoder->catalog;
    uint64_t values[DETAIL_MOST_VALUES];
    struct detail detail = {0};
    struct event event;

    bool ok = column_cursor_next(&decoder->cursor, &event, &detail, values) &&
              event.time <= UINT64_MAX - position->time &&
              (event_pushes(event.kind) ? columns_may_push(catalog, position->depth, event.id)
                                        : !event_pops(event.kind) || position->depth) &&
              (detail.type != DETAIL_WAIT || check_wait(catalog, values, detail.value_count));
    if (ok) {
        if (event.kind == EVENT_STATE && event.id >= STATES)
            event = (struct event){event.time, 0, EVENT_TICK};
        if (event_pushes(event.kind))
            columns_require_function(catalog, event.id);
        if (event.detail && decoder->cursor.version == 1)
            detail.type =
                version1_detail_type(catalog_type_of(catalog, decoder->batcher->track)->kind,
                                     event.kind, detail.value_count);

        position->depth += event_pushes(event.kind) - event_pops(event.kind);
        position->time += event.time;
        batcher_add_detailed(decoder->batcher, event.kind, event.id, position->time,
                             event.detail ? &detail : NULL);
    }
    free((char *)detail.text);
    return ok;
}

/* Decodes plain enters and leaves, up to the first event that needs more care. */
__attribute__((noinline)) static void decode_plain_events(struct column_decoder *decoder)
{
    struct batcher *batcher = decoder->batcher;
    struct event *output = batcher->events + batcher->count;
    const uint16_t *operations = decoder->cursor.operations;
    const uint8_t *deltas = decoder->cursor.deltas;
    size_t most = MIN(decoder->cursor.left, BATCH_CAPACITY - batcher->count);
    uint32_t known = (uint32_t)decoder->catalog->functions.count;
    size_t depth = decoder->position->depth;
    uint64_t time = decoder->position->time;
    if (depth + most > MOST_STACK_DEPTH || time > INT64_MAX)
        return;

    size_t i = 0;
    for (; i < most; i++) {
        uint32_t operation = le16toh(operations[i]);
        uint32_t enters = operation != 0;
        uint32_t function = (operation - FIRST_ENTER) & -enters;
        size_t next_depth = depth + 2 * (size_t)enters - 1;
        if (UNLIKELY(function >= known || deltas[i] == LONG_DELTA || next_depth == SIZE_MAX))
            break;

        time += deltas[i];
        depth = next_depth;
        output[i] = (struct event){time, function, (uint16_t)enters, 0};
    }

    batcher->count += i;
    decoder->cursor.operations += i;
    decoder->cursor.deltas += i;
    decoder->cursor.left -= i;
    *decoder->position = (struct column_position){depth, time};
}

bool columns_decode(const struct columns *columns, const struct chunk_header *header,
                    unsigned version, bool continues, struct column_position *position,
                    struct catalog *catalog, struct batcher *batcher)
{
    struct column_decoder decoder = {column_cursor_start(columns, version), position, catalog,
                                     batcher};
    if (!decode_checkpoint(&decoder, header->start, continues))
        return false;

    while (decoder.cursor.left && !batcher->failed) {
        decode_plain_events(&decoder);
        if (decoder.cursor.left && !decode_event(&decoder))
            return false;
    }
    return true;
}
