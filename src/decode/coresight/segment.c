#include "decode/coresight/segment.h"

#include "decode/coresight/framing/tpiu.h"

void stretch_put(byte_buffer *output, const struct stretch *stretch)
{
    buffer_put_varint(output, stretch->flags);
    buffer_put_varint(output, stretch->trace_id);
    buffer_put_varint(output, stretch->hertz);
    buffer_put_varint(output, stretch->period);
    buffer_put_varint(output, stretch->earliest);
    buffer_put_varint(output, stretch->latest);
    buffer_put_field(output, stretch->bytes.next, bytes_left(&stretch->bytes));
}

bool stretch_take(struct bytes *input, struct stretch *stretch)
{
    if (!bytes_left(input))
        return false;

    stretch->flags = bytes_varint(input);
    stretch->trace_id = bytes_varint(input);
    stretch->hertz = bytes_varint(input);
    stretch->period = bytes_varint(input);
    stretch->earliest = bytes_varint(input);
    stretch->latest = bytes_varint(input);
    stretch->bytes = bytes_field(input);
    input->failed |= stretch->trace_id > TPIU_LAST_SOURCE || stretch->period > UINT32_MAX;
    return !input->failed;
}
