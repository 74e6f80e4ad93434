#include "analysis/timeline/span_codec.h"

#include <zstd.h>

#define LONGEST_VARINT ((size_t)10)
#define ZSTD_LEVEL 1

/* A shape starts with the kind, and these bits for what follows the depth and the function. */
#define KIND_BITS 0x0f
#define SHAPE_MERGED 0x10
#define SHAPE_ERROR 0x20
#define SHAPE_WAIT 0x40
#define SHAPE_TEXT 0x80

_Static_assert(SPAN_KINDS <= KIND_BITS + 1, "a kind fits its bits");

/* The buffer has room already. This runs for every call of a recording. */
static inline uint8_t *put_varint(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next = (uint8_t)value;
    return next + 1;
}

static inline uint64_t take_varint(struct bytes *bytes)
{
    return LIKELY(bytes->next < bytes->end && *bytes->next < 0x80) ? *bytes->next++
                                                                   : bytes_varint(bytes);
}

static void put_rare_fields(struct span_columns *columns, const struct merged_span *span,
                            unsigned flags)
{
    const struct span_wait *wait = &span->wait;

    if (flags & SHAPE_MERGED) {
        buffer_put_varint(&columns->times, span->count);
        buffer_put_varint(&columns->times, span->longest);
    }
    if (flags & SHAPE_ERROR)
        buffer_put_varint(&columns->shapes, span->error);
    if (flags & SHAPE_WAIT)
        buffer_put(&columns->shapes, wait, sizeof(*wait));
    if (flags & SHAPE_TEXT)
        buffer_put_text(&columns->shapes, span->text);
}

void span_columns_put(struct span_columns *columns, const struct merged_span *span)
{
    unsigned flags = (span->count > 1 ? SHAPE_MERGED : 0) | (span->error ? SHAPE_ERROR : 0) |
                     (span->kind >= SPAN_RUNNING ? SHAPE_WAIT : 0) | (span->text ? SHAPE_TEXT : 0);

    vector_reserve(&columns->shapes, 2 + LONGEST_VARINT);
    uint8_t *next = columns->shapes.items + columns->shapes.count;
    next[0] = (uint8_t)(span->kind | flags);
    next[1] = span->depth;
    columns->shapes.count = (size_t)(put_varint(next + 2, span->function) - columns->shapes.items);

    vector_reserve(&columns->times, 2 * LONGEST_VARINT);
    next = put_varint(columns->times.items + columns->times.count, span->end - columns->last_end);
    next = put_varint(next, span->end - span->start);
    columns->times.count = (size_t)(next - columns->times.items);

    if (UNLIKELY(flags))
        put_rare_fields(columns, span, flags);
    columns->last_end = span->end;
    columns->count++;
}

void span_columns_free(struct span_columns *columns)
{
    vector_free(&columns->shapes);
    vector_free(&columns->times);
}

/* The column's size, and then a zstd frame. */
static bool pack_column(struct span_codec *codec, const byte_buffer *column, byte_buffer *packed)
{
    size_t room = ZSTD_compressBound(column->count);

    buffer_put_varint(packed, column->count);
    vector_reserve(packed, room);

    size_t size = ZSTD_compressCCtx(codec->compressor, packed->items + packed->count, room,
                                    column->items, column->count, ZSTD_LEVEL);
    packed->count += ZSTD_isError(size) ? 0 : size;
    return !ZSTD_isError(size);
}

bool span_codec_pack(struct span_codec *codec, struct span_columns *columns, byte_buffer *packed)
{
    if (!codec->compressor)
        codec->compressor = ZSTD_createCCtx();

    packed->count = 0;
    bool ok = codec->compressor && pack_column(codec, &columns->shapes, packed) &&
              pack_column(codec, &columns->times, packed);

    columns->shapes.count = columns->times.count = columns->count = 0;
    columns->last_end = 0;
    return ok;
}

static bool unpack_column(struct span_codec *codec, struct bytes *packed, byte_buffer *column)
{
    uint64_t size = bytes_varint(packed);
    size_t stored = ZSTD_findFrameCompressedSize(packed->next, bytes_left(packed));
    if (ZSTD_isError(stored))
        return false;

    column->count = 0;
    vector_reserve(column, size);
    column->count = size;
    return ZSTD_decompressDCtx(codec->decompressor, column->items, size, bytes_take(packed, stored),
                               stored) == size;
}

static void take_rare_fields(struct bytes *shapes, struct bytes *times, struct merged_span *span,
                             uint64_t flags)
{
    if (flags & SHAPE_MERGED) {
        span->count = bytes_varint(times);
        span->longest = bytes_varint(times);
    }
    if (flags & SHAPE_ERROR)
        span->error = (uint16_t)bytes_varint(shapes);

    const uint8_t *wait = flags & SHAPE_WAIT ? bytes_take(shapes, sizeof(span->wait)) : NULL;
    if (wait)
        memcpy(&span->wait, wait, sizeof(span->wait));
    if (flags & SHAPE_TEXT)
        span->text = bytes_text_or_empty(shapes);
}

bool span_codec_unpack(struct span_codec *codec, struct bytes packed, merged_span_list *spans,
                       uint64_t resolution)
{
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    if (!codec->decompressor || !unpack_column(codec, &packed, &codec->unpacked.shapes) ||
        !unpack_column(codec, &packed, &codec->unpacked.times))
        return false;

    struct bytes shapes = buffer_bytes(&codec->unpacked.shapes);
    struct bytes times = buffer_bytes(&codec->unpacked.times);
    for (uint64_t end = 0; bytes_left(&shapes) >= 2;) {
        uint8_t first = shapes.next[0];
        struct merged_span span = {.count = 1, .depth = shapes.next[1], .kind = first & KIND_BITS};

        shapes.next += 2;
        span.function = (uint32_t)take_varint(&shapes);
        span.end = end += take_varint(&times);
        span.longest = take_varint(&times);
        span.start = end - span.longest;
        if (UNLIKELY(first & ~KIND_BITS))
            take_rare_fields(&shapes, &times, &span, first);
        merged_spans_append(spans, &span, resolution);
    }
    return !shapes.failed && !times.failed;
}

void span_codec_free(struct span_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    span_columns_free(&codec->unpacked);
}
