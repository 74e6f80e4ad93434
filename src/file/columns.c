#include "file/columns.h"

#include <endian.h>

void columns_free(struct columns *columns)
{
    vector_free(&columns->operations);
    vector_free(&columns->deltas);
    vector_free(&columns->extras);
}

/* In blocks of a fixed size, which compilers turn into vector instructions. */
#define PLANE_BLOCK 32

static inline void split_block(const uint8_t *restrict pairs, uint8_t *restrict low,
                               uint8_t *restrict high, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        low[i] = pairs[2 * i];
        high[i] = pairs[2 * i + 1];
    }
}

static inline void join_block(uint8_t *restrict pairs, const uint8_t *restrict low,
                              const uint8_t *restrict high, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pairs[2 * i] = low[i];
        pairs[2 * i + 1] = high[i];
    }
}

/* A file has the operations' low bytes and then their high ones, in which zstd finds longer
 * repeats. */
static void transpose(const byte_buffer *from, byte_buffer *to, bool is_to_planes)
{
    size_t count = from->count / 2;
    const uint8_t *in = from->items;
    size_t i = 0;

    to->count = 0;
    vector_reserve(to, from->count);
    to->count = from->count;

    uint8_t *out = to->items;
    for (; is_to_planes && i + PLANE_BLOCK <= count; i += PLANE_BLOCK)
        split_block(in + 2 * i, out + i, out + count + i, PLANE_BLOCK);
    for (; !is_to_planes && i + PLANE_BLOCK <= count; i += PLANE_BLOCK)
        join_block(out + 2 * i, in + i, in + count + i, PLANE_BLOCK);

    if (i < count && is_to_planes)
        split_block(in + 2 * i, out + i, out + count + i, count - i);
    else if (i < count)
        join_block(out + 2 * i, in + i, in + count + i, count - i);
}

void columns_pack(const struct columns *columns, struct section_codec *codec, bool compress,
                  byte_buffer *payload)
{
    enum section_style repetitive = compress ? SECTION_REPETITIVE : SECTION_STORED;
    enum section_style noisy = compress ? SECTION_NOISY : SECTION_STORED;

    transpose(&columns->operations, &codec->planes, true);
    section_put(codec, payload, codec->planes.items, codec->planes.count, repetitive);
    section_put(codec, payload, columns->deltas.items, columns->deltas.count, noisy);
    section_put(codec, payload, columns->extras.items, columns->extras.count, repetitive);
}

bool columns_unpack(struct columns *columns, struct section_codec *codec, unsigned version,
                    struct bytes payload)
{
    if (!section_take(codec, &payload, version > 1 ? &codec->planes : &columns->operations))
        return false;
    if (version > 1)
        transpose(&codec->planes, &columns->operations, false);

    return section_take(codec, &payload, &columns->deltas) &&
           section_take(codec, &payload, &columns->extras) &&
           columns->operations.count == columns->deltas.count * sizeof(uint16_t);
}

bool columns_read(struct columns *columns, int descriptor, unsigned version,
                  const struct chunk_place *place, struct section_codec *codec)
{
    return index_read_payload(descriptor, place, &codec->scratch) &&
           columns_unpack(columns, codec, version,
                          bytes_over(codec->scratch.items, codec->scratch.count));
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
    encoder->checkpoint_size = encoder->columns.extras.count;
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
