#include "file/chunk.h"

#include <zlib.h>

#define CHECKED_SIZE (CHUNK_HEADER_SIZE - 4)

uint32_t chunk_checksum(const void *data, size_t size)
{
    return size ? (uint32_t)crc32_z(0, data, size) : 0;
}

void chunk_put(byte_buffer *output, const struct chunk_header *header, const byte_buffer *payload)
{
    size_t start = output->count;

    buffer_put(output, CHUNK_SYNC, CHUNK_SYNC_SIZE);
    buffer_put_fixed(output, header->type, 4);
    buffer_put_fixed(output, payload->count, 4);
    buffer_put_fixed(output, chunk_checksum(payload->items, payload->count), 4);
    buffer_put_fixed(output, header->track, 4);
    buffer_put_fixed(output, header->sequence, 4);
    buffer_put_fixed(output, header->start, 8);
    buffer_put_fixed(output, header->end, 8);
    buffer_put_fixed(output, header->count, 4);
    buffer_put_fixed(output, chunk_checksum(output->items + start, CHECKED_SIZE), 4);
    buffer_put(output, payload->items, payload->count);
}

bool chunk_parse_header(const uint8_t data[CHUNK_HEADER_SIZE], struct chunk_header *header)
{
    if (memcmp(data, CHUNK_SYNC, CHUNK_SYNC_SIZE) != 0)
        return false;

    struct bytes bytes = bytes_over(data + CHUNK_SYNC_SIZE, CHUNK_HEADER_SIZE - CHUNK_SYNC_SIZE);
    header->type = (uint32_t)bytes_fixed(&bytes, 4);
    header->size = (uint32_t)bytes_fixed(&bytes, 4);
    header->checksum = (uint32_t)bytes_fixed(&bytes, 4);
    header->track = (uint32_t)bytes_fixed(&bytes, 4);
    header->sequence = (uint32_t)bytes_fixed(&bytes, 4);
    header->start = bytes_fixed(&bytes, 8);
    header->end = bytes_fixed(&bytes, 8);
    header->count = (uint32_t)bytes_fixed(&bytes, 4);
    return bytes_fixed(&bytes, 4) == chunk_checksum(data, CHECKED_SIZE) &&
           header->size <= CHUNK_LARGEST;
}
