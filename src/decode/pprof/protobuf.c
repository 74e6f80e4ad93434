#include "decode/pprof/protobuf.h"

bool protobuf_next(struct bytes *message, struct protobuf_field *field)
{
    if (!bytes_left(message) || message->failed)
        return false;

    uint64_t key = bytes_varint(message);
    *field = (struct protobuf_field){key >> WIRE_TYPE_BITS, key & ((1U << WIRE_TYPE_BITS) - 1),
                                     .bytes = bytes_over(NULL, 0)};

    if (field->type == WIRE_VARINT)
        field->value = bytes_varint(message);
    else if (field->type == WIRE_BYTES)
        field->bytes = bytes_field(message);
    else if (field->type == WIRE_FIXED64)
        field->value = bytes_fixed(message, sizeof(uint64_t));
    else if (field->type == WIRE_FIXED32)
        field->value = bytes_fixed(message, sizeof(uint32_t));
    else
        message->failed = true;

    message->failed = message->failed || !field->number;
    return !message->failed;
}

bool protobuf_read_values(struct bytes message, uint64_t values[PROTOBUF_MOST_FIELDS])
{
    memset(values, 0, PROTOBUF_MOST_FIELDS * sizeof(*values));
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number < PROTOBUF_MOST_FIELDS)
            values[field.number] = field.value;
    }
    return !message.failed;
}

bool protobuf_append_numbers(const struct protobuf_field *field, size_t most,
                             protobuf_numbers *numbers)
{
    struct bytes packed = field->bytes;

    if (field->type != WIRE_BYTES && numbers->count <= most)
        vector_push(numbers, field->value);
    while (bytes_left(&packed) && !packed.failed && numbers->count <= most)
        vector_push(numbers, bytes_varint(&packed));
    return !packed.failed;
}
