/*
 * Reading bytes from outside, and writing bytes for it. Numbers are little-endian.
 *
 * A read past the end gives zero and sets `failed`, which stays set: read a whole structure,
 * then check once.
 */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include "base/vector.h"

struct bytes {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

static inline struct bytes bytes_over(const void *data, size_t size)
{
    const uint8_t *start = data ? data : (const void *)"";
    return (struct bytes){.next = start, .end = start + size};
}

static inline size_t bytes_left(const struct bytes *bytes)
{
    return (size_t)(bytes->end - bytes->next);
}

/* Returns the next `size` bytes, or null. */
const uint8_t *bytes_take(struct bytes *bytes, uint64_t size);

/* `size` is 1 to 8. */
uint64_t bytes_fixed(struct bytes *bytes, size_t size);

/* Seven bits a byte, lowest first; the top bit says that more follow. */
uint64_t bytes_varint(struct bytes *bytes);

/* A varint length and that many bytes. */
struct bytes bytes_field(struct bytes *bytes);

/* A field as a text that the caller frees; null if it is empty. */
char *bytes_text(struct bytes *bytes);

/* The same, but never null. */
char *bytes_text_or_empty(struct bytes *bytes);

typedef VECTOR(uint8_t) byte_buffer;

static inline struct bytes buffer_bytes(const byte_buffer *buffer)
{
    return bytes_over(buffer->items, buffer->count);
}

void buffer_put(byte_buffer *buffer, const void *data, size_t size);
void buffer_put_fixed(byte_buffer *buffer, uint64_t value, size_t size);
void buffer_put_varint(byte_buffer *buffer, uint64_t value);
void buffer_put_field(byte_buffer *buffer, const void *data, size_t size);

/* Writes null as an empty field. */
void buffer_put_text(byte_buffer *buffer, const char *text);

/* `text` has room for 2 * size + 1 characters. */
void bytes_to_hex(const uint8_t *data, size_t size, char *text);

#endif
