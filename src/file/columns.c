#include "file/columns.h"

#include "file/version1.h"

#include <endian.h>

/*
 * An operation is 0 for a plain leave, FIRST_ENTER + the function for a plain enter, and
 * otherwise 1 + the kind, plus HAS_DETAIL, with the id and the detail in the extras.
 */
#define HAS_DETAIL 32
#define FIRST_ENTER 64
#define MOST_PLAIN_FUNCTIONS (UINT16_MAX + 1 - FIRST_ENTER)

/* A delta of this much or more is in the extras. */
#define LONG_DELTA 255

void columns_free(struct columns *columns)
{
    vector_free(&columns->operations);
    vector_free(&columns->deltas);
    vector_free(&columns->extras);
}

void columns_pack(const struct columns *columns, struct section_codec *codec, bool compress,
                  byte_buffer *payload)
{
    enum section_style repetitive = compress ? SECTION_REPETITIVE : SECTION_STORED;
    enum section_style noisy = compress ? SECTION_NOISY : SECTION_STORED;

    section_put(codec, payload, columns->operations.items, columns->operations.count, repetitive);
    section_put(codec, payload, columns->deltas.items, columns->deltas.count, noisy);
    section_put(codec, payload, columns->extras.items, columns->extras.count, repetitive);
}

bool columns_unpack(struct columns *columns, struct section_codec *codec, struct bytes payload)
{
    return section_take(codec, &payload, &columns->operations) &&
           section_take(codec, &payload, &columns->deltas) &&
           section_take(codec, &payload, &columns->extras) &&
           columns->operations.count == columns->deltas.count * sizeof(uint16_t);
}

static bool is_plain_event(const struct event *event)
{
    /* In this form, the compiler reads the kind and the detail together. */
    return (event->kind | (uint32_t)event->detail << 16) <= EVENT_ENTER &&
           event->id < MOST_PLAIN_FUNCTIONS;
}

static uint16_t plain_operation(const struct event *event)
{
    return (uint16_t)(event->kind * (event->id + FIRST_ENTER));
}

static uint16_t encode_unusual(byte_buffer *extras, const struct batch *batch,
                               const struct event *event)
{
    const struct detail *detail = event_detail(batch, event);

    buffer_put_varint(extras, event->id);
    if (detail) {
        buffer_put_varint(extras, detail->type);
        buffer_put_varint(extras, detail->value_count);
        for (size_t i = 0; i < detail->value_count; i++)
            buffer_put_varint(extras, detail->values[i]);
        buffer_put_text(extras, detail->text);
    }
    return (uint16_t)(1 + event->kind + (detail ? HAS_DETAIL : 0));
}

static void begin_chunk(struct column_encoder *encoder, uint64_t first_time)
{
    if (!encoder->has_started)
        encoder->time = first_time;
    encoder->has_started = true;
    encoder->start = encoder->time;

    buffer_put_varint(&encoder->columns.extras, encoder->stack.count);
    vector_each(function, &encoder->stack)
        buffer_put_varint(&encoder->columns.extras, *function);
}

/* Encodes one event of any kind. */
static void encode_event(struct column_encoder *encoder, const struct batch *batch,
                         const struct event *event)
{
    struct columns *columns = &encoder->columns;
    uint64_t delta = event->time - encoder->time;
    if (delta >= LONG_DELTA)
        buffer_put_varint(&columns->extras, delta);

    uint16_t operation =
        htole16(is_plain_event(event) ? plain_operation(event)
                                      : encode_unusual(&columns->extras, batch, event));
    memcpy(columns->operations.items + columns->operations.count, &operation, sizeof(operation));
    columns->operations.count += sizeof(operation);
    columns->deltas.items[columns->deltas.count++] = (uint8_t)MIN(delta, LONG_DELTA);
    encoder->stack.items[encoder->stack.count] = event->id;
    encoder->stack.count += event_pushes(event->kind) - event_pops(event->kind);
    encoder->time = event->time;
}

/*
 * Encodes plain enters and leaves, up to the first event that needs more care, and returns how
 * many. It calls nothing, so that everything stays in registers.
 */
__attribute__((noinline)) static size_t
encode_plain_events(struct column_encoder *encoder, const struct event *events, size_t count)
{
    struct columns *columns = &encoder->columns;
    uint16_t *operations = (void *)(columns->operations.items + columns->operations.count);
    uint8_t *deltas = columns->deltas.items + columns->deltas.count;
    uint32_t *top = encoder->stack.items + encoder->stack.count;
    uint64_t time = encoder->time;

    size_t i = 0;

    for (; i < count; i++) {
        struct event event = events[i];
        uint64_t delta = event.time - time;
        if (UNLIKELY(delta >= LONG_DELTA || !is_plain_event(&events[i])))
            break;

        time = event.time;
        deltas[i] = (uint8_t)delta;
        operations[i] = htole16(plain_operation(&event));
        *top = event.id;
        top += 2 * (ptrdiff_t)event.kind - 1;
    }

    columns->operations.count += i * sizeof(uint16_t);
    columns->deltas.count += i;
    encoder->stack.count = (size_t)(top - encoder->stack.items);
    encoder->time = time;
    return i;
}

void column_encoder_add(struct column_encoder *encoder, const struct batch *batch)
{
    struct columns *columns = &encoder->columns;
    size_t count = batch->count;
    if (!count)
        return;
    if (!columns->deltas.count)
        begin_chunk(encoder, batch->events[0].time);

    vector_reserve(&columns->operations, count * sizeof(uint16_t));
    vector_reserve(&columns->deltas, count);
    vector_reserve(&encoder->stack, count + 1);
    for (size_t done = 0; done < count;) {
        done += encode_plain_events(encoder, batch->events + done, count - done);
        if (done < count)
            encode_event(encoder, batch, &batch->events[done++]);
    }
}

void column_encoder_restart(struct column_encoder *encoder)
{
    encoder->columns.operations.count = 0;
    encoder->columns.deltas.count = 0;
    encoder->columns.extras.count = 0;
}

void column_encoder_free(struct column_encoder *encoder)
{
    columns_free(&encoder->columns);
    vector_free(&encoder->stack);
}

struct column_decoder {
    const uint16_t *operations;
    const uint8_t *deltas;
    size_t left;
    struct bytes extras;
    struct column_position *position;
    struct catalog *catalog;
    struct batcher *batcher;
    unsigned version;
};

static bool require_function(struct catalog *catalog, uint64_t function)
{
    if (LIKELY(function < catalog->functions.count))
        return true;
    if (!diagnostics_check_limit(diagnostics_of(catalog), function, MOST_FUNCTIONS, "functions"))
        return false;

    while (catalog->functions.count <= function)
        catalog_add_function(catalog, &(struct function){.module = NO_MODULE});
    return true;
}

static bool may_push(struct catalog *catalog, uint64_t depth)
{
    return LIKELY(depth < MOST_STACK_DEPTH) ||
           diagnostics_check_limit(diagnostics_of(catalog), depth, MOST_STACK_DEPTH,
                                   "frames in a stack");
}

static bool decode_checkpoint(struct column_decoder *decoder, uint64_t start, bool continues)
{
    struct column_position *position = decoder->position;
    uint64_t depth = bytes_varint(&decoder->extras);
    if ((depth && !may_push(decoder->catalog, depth - 1)) || depth > bytes_left(&decoder->extras) ||
        start < position->time)
        return false;

    continues = continues && depth == position->depth && start == position->time;
    if (!continues) {
        for (; position->depth; position->depth--)
            batcher_add(decoder->batcher, EVENT_POP, 0, position->time);
        position->time = start;
    }

    for (uint64_t i = 0; i < depth; i++) {
        uint64_t function = bytes_varint(&decoder->extras);
        if (decoder->extras.failed || !require_function(decoder->catalog, function))
            return false;
        if (!continues) {
            batcher_add(decoder->batcher, EVENT_PUSH, (uint32_t)function, start);
            position->depth++;
        }
    }
    return !decoder->extras.failed;
}

static bool decode_detail(struct column_decoder *decoder, unsigned kind, uint32_t id, uint64_t time)
{
    uint64_t values[DETAIL_MOST_VALUES];
    uint64_t type = decoder->version > 1 ? bytes_varint(&decoder->extras) : 0;
    uint64_t count = bytes_varint(&decoder->extras);
    if (count > DETAIL_MOST_VALUES)
        return false;
    if (decoder->version == 1)
        type = version1_detail_type(
            catalog_type_of(decoder->catalog, decoder->batcher->track)->kind, kind, count);

    for (size_t i = 0; i < count; i++)
        values[i] = bytes_varint(&decoder->extras);
    char *text = bytes_text(&decoder->extras);
    if (!decoder->extras.failed)
        batcher_add_detailed(
            decoder->batcher, kind, id, time,
            &(struct detail){(enum detail_type)MIN(type, DETAIL_TYPES), values, count, text});
    free(text);
    return !decoder->extras.failed;
}

/* Decodes one event of any kind. */
static bool decode_event(struct column_decoder *decoder)
{
    struct column_position *position = decoder->position;
    unsigned operation = le16toh(*decoder->operations++);
    uint64_t delta = *decoder->deltas++;
    decoder->left--;
    if (delta == LONG_DELTA)
        delta = bytes_varint(&decoder->extras);

    bool is_plain = operation == 0 || operation >= FIRST_ENTER;
    unsigned kind = is_plain ? operation != 0 : (operation & ~HAS_DETAIL) - 1;
    uint64_t id = !is_plain   ? bytes_varint(&decoder->extras)
                  : operation ? operation - FIRST_ENTER
                              : 0;
    uint64_t time = position->time + delta;

    if (decoder->extras.failed || time < delta || id > UINT32_MAX)
        return false;
    if (event_pops(kind) && !position->depth)
        return false;
    if (event_pushes(kind) &&
        !(may_push(decoder->catalog, position->depth) && require_function(decoder->catalog, id)))
        return false;

    /* A later format may add kinds, which leave the stack alone. Their time still passes. */
    if (kind >= EVENT_KINDS) {
        kind = EVENT_TICK;
        id = 0;
    }

    if (is_plain || !(operation & HAS_DETAIL))
        batcher_add(decoder->batcher, kind, (uint32_t)id, time);
    else if (!decode_detail(decoder, kind, (uint32_t)id, time))
        return false;

    position->depth += event_pushes(kind) - event_pops(kind);
    position->time = time;
    return true;
}

/* Decodes plain enters and leaves, up to the first event that needs more care. */
__attribute__((noinline)) static void decode_plain_events(struct column_decoder *decoder)
{
    struct batcher *batcher = decoder->batcher;
    struct event *output = batcher->events + batcher->count;
    const uint16_t *operations = decoder->operations;
    const uint8_t *deltas = decoder->deltas;
    size_t most = MIN(decoder->left, BATCH_CAPACITY - batcher->count);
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
    decoder->operations += i;
    decoder->deltas += i;
    decoder->left -= i;
    *decoder->position = (struct column_position){depth, time};
}

bool columns_decode(const struct columns *columns, const struct chunk_header *header,
                    unsigned version, bool continues, struct column_position *position,
                    struct catalog *catalog, struct batcher *batcher)
{
    struct column_decoder decoder = {
        .operations = (const void *)columns->operations.items,
        .deltas = columns->deltas.items,
        .left = columns->deltas.count,
        .extras = bytes_over(columns->extras.items, columns->extras.count),
        .position = position,
        .catalog = catalog,
        .batcher = batcher,
        .version = version,
    };
    if (!decode_checkpoint(&decoder, header->start, continues))
        return false;

    while (decoder.left && !batcher->failed) {
        decode_plain_events(&decoder);
        if (decoder.left && !decode_event(&decoder))
            return false;
    }
    return true;
}
