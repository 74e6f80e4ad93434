#include "base/bytes.h"

#define VARINT_MORE 0x80
#define LONGEST_VARINT 10

const uint8_t *bytes_take(struct bytes *bytes, uint64_t size)
{
    if (size > bytes_left(bytes)) {
        bytes->next = bytes->end;
        bytes->failed = true;
        return NULL;
    }

    bytes->next += size;
    return bytes->next - size;
}

uint64_t bytes_fixed(struct bytes *bytes, size_t size)
{
    const uint8_t *data = bytes_take(bytes, size);
    uint64_t value = 0;

    if (data && size == sizeof(value) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) {
        memcpy(&value, data, sizeof(value));
        return value;
    }
    while (data && size)
        value = value << 8 | data[--size];
    return value;
}

uint64_t bytes_varint(struct bytes *bytes)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && bytes->next < bytes->end; shift += 7) {
        uint8_t byte = *bytes->next++;
        value |= (uint64_t)(byte & ~VARINT_MORE) << shift;
        if (!(byte & VARINT_MORE))
            return value;
    }
    bytes->failed = true;
    return 0;
}

struct bytes bytes_field(struct bytes *bytes)
{
    uint64_t size = bytes_varint(bytes);
    const uint8_t *data = bytes_take(bytes, size);

    return bytes_over(data, data ? size : 0);
}

char *bytes_text(struct bytes *bytes)
{
    struct bytes field = bytes_field(bytes);
    return bytes_left(&field) ? text_copy_bytes(field.next, bytes_left(&field)) : NULL;
}

char *bytes_text_or_empty(struct bytes *bytes)
{
    char *text = bytes_text(bytes);

    return text ? text : text_copy("");
}

void buffer_put(byte_buffer *buffer, const void *data, size_t size)
{
    if (!size)
        return;

    vector_reserve(buffer, size);
    memcpy(buffer->items + buffer->count, data, size);
    buffer->count += size;
}

void buffer_put_fixed(byte_buffer *buffer, uint64_t value, size_t size)
{
    vector_reserve(buffer, size);
    for (; size; size--, value >>= 8)
        buffer->items[buffer->count++] = (uint8_t)value;
}

void buffer_put_varint(byte_buffer *buffer, uint64_t value)
{
    vector_reserve(buffer, LONGEST_VARINT);
    for (; value >= VARINT_MORE; value >>= 7)
        buffer->items[buffer->count++] = (uint8_t)value | VARINT_MORE;
    buffer->items[buffer->count++] = (uint8_t)value;
}

void buffer_put_field(byte_buffer *buffer, const void *data, size_t size)
{
    buffer_put_varint(buffer, size);
    buffer_put(buffer, data, size);
}

void buffer_put_text(byte_buffer *buffer, const char *text)
{
    buffer_put_field(buffer, text, text ? strlen(text) : 0);
}

void bytes_to_hex(const uint8_t *data, size_t size, char *text)
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < size; i++) {
        *text++ = digits[data[i] >> 4];
        *text++ = digits[data[i] & 15];
    }
    *text = '\0';
}
