/* As much of the Protocol Buffers encoding as profile.proto uses. */
#ifndef DECODE_PPROF_PROTOBUF_H
#define DECODE_PPROF_PROTOBUF_H

#include "base/bytes.h"
#include "model/pprof_fields.h"

/* No message of profile.proto but the profile itself has a field with a higher number. */
#define PROTOBUF_MOST_FIELDS 11

struct protobuf_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;     /* 0 for WIRE_BYTES */
    struct bytes bytes; /* empty for any other type */
};

typedef VECTOR(uint64_t) protobuf_numbers;

/* False at the message's end, and where it is malformed, which sets its `failed`. */
bool protobuf_next(struct bytes *message, struct protobuf_field *field);

/* Gives the fields that are plain numbers, by their number. Those that are absent are 0. */
bool protobuf_read_values(struct bytes message, uint64_t values[PROTOBUF_MOST_FIELDS]);

/* Appends a repeated field's numbers, packed or not. It stops when there are more than `most`. */
bool protobuf_append_numbers(const struct protobuf_field *field, size_t most,
                             protobuf_numbers *numbers);

#endif
