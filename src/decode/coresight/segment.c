#include "decode/coresight/segment.h"

#include "decode/coresight/framing/tpiu.h"

void segment_put(byte_buffer *output, const struct segment *segment)
{
    buffer_put_varint(output, segment->flags);
    buffer_put_varint(output, segment->trace_id);
    buffer_put_varint(output, segment->hertz);
    buffer_put_varint(output, segment->period);
    buffer_put_varint(output, segment->earliest);
    buffer_put_varint(output, segment->latest);
    buffer_put_field(output, segment->bytes.next, bytes_left(&segment->bytes));
    if (segment->flags & SEGMENT_TASKS) {
        buffer_put_varint(output, segment->task_comparator);
        buffer_put_varint(output, segment->task);
    }
}

bool segment_take(struct bytes *input, struct segment *segment)
{
    if (!bytes_left(input))
        return false;

    segment->flags = bytes_varint(input);
    segment->trace_id = bytes_varint(input);
    segment->hertz = bytes_varint(input);
    segment->period = bytes_varint(input);
    segment->earliest = bytes_varint(input);
    segment->latest = bytes_varint(input);
    segment->bytes = bytes_field(input);
    segment->task_comparator = segment->flags & SEGMENT_TASKS ? bytes_varint(input) : 0;
    segment->task = segment->flags & SEGMENT_TASKS ? bytes_varint(input) : 0;
    input->failed |= segment->trace_id > TPIU_LAST_SOURCE || segment->period > UINT32_MAX;
    return !input->failed;
}
