#include "recording/ring.h"

#include "recording/columns.h"

#define BYTES_AN_EVENT 3
#define FEWEST_CHUNKS 16

struct kept_chunk {
    struct kept_chunk *next;
    struct chunk_header header;
    uint8_t payload[];
};

struct ring {
    struct chunk_sink sink;
    uint64_t limit;
    uint64_t size;
    uint64_t forgotten_events;
    struct kept_chunk *oldest;
    struct kept_chunk *newest;
};

static void forget_oldest(struct ring *ring)
{
    struct kept_chunk *chunk = ring->oldest;

    ring->oldest = chunk->next;
    ring->size -= sizeof(*chunk) + chunk->header.size;
    ring->forgotten_events += chunk->header.count;
    free(chunk);
}

static bool take_chunk(struct chunk_sink *sink, const struct chunk_header *header,
                       const byte_buffer *payload, struct error *error)
{
    struct ring *ring = CONTAINER_OF(sink, struct ring, sink);
    size_t size = sizeof(struct kept_chunk) + payload->count;
    (void)error;

    while (ring->oldest && ring->size + size > ring->limit)
        forget_oldest(ring);

    struct kept_chunk *chunk = memory_resize(NULL, 1, size);
    chunk->next = NULL;
    chunk->header = *header;
    chunk->header.size = (uint32_t)payload->count;
    memcpy(chunk->payload, payload->items, payload->count);

    *(ring->oldest ? &ring->newest->next : &ring->oldest) = chunk;
    ring->newest = chunk;
    ring->size += size;
    return true;
}

struct ring *ring_create(uint64_t size)
{
    struct ring *ring = memory_new(struct ring);

    ring->sink.take = take_chunk;
    ring->limit = size;
    return ring;
}

struct chunk_sink *ring_sink(struct ring *ring)
{
    return &ring->sink;
}

size_t ring_chunk_events(uint64_t size)
{
    return MIN(size / BYTES_AN_EVENT / FEWEST_CHUNKS, PACKER_CHUNK_EVENTS);
}

bool ring_save(const struct ring *ring, struct writer *writer, struct error *error)
{
    struct gap overwritten = {
        .cause = "the ring overwrote older events",
        .remedy = "raise --ring to see further back",
        .count = 1,
        .lost = ring->forgotten_events,
    };
    struct section_codec codec = {0};
    struct columns columns = {0};
    byte_buffer payload = {0};

    bool ok = !overwritten.lost || writer_add_gap(writer, &overwritten, error);
    for (const struct kept_chunk *chunk = ring->oldest; ok && chunk; chunk = chunk->next) {
        payload.count = 0;
        columns_unpack(&columns, &codec, bytes_over(chunk->payload, chunk->header.size));
        columns_pack(&columns, &codec, true, &payload);
        ok = writer->sink.take(&writer->sink, &chunk->header, &payload, error);
    }

    vector_free(&payload);
    columns_free(&columns);
    section_codec_free(&codec);
    return ok;
}

void ring_free(struct ring *ring)
{
    while (ring && ring->oldest)
        forget_oldest(ring);
    free(ring);
}
