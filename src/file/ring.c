#include "file/ring.h"

#include "file/trim.h"

#define BYTES_AN_EVENT 3
#define FEWEST_CHUNKS 16

/* Enough for all that a source has in its own buffers. */
#define HELD_ROOM (256U << 20)

struct kept_chunk {
    struct kept_chunk *next;
    struct chunk_header header;
    uint8_t payload[];
};

struct chunk_queue {
    struct kept_chunk *oldest;
    struct kept_chunk *newest;
};

struct ring {
    struct chunk_sink sink;
    uint64_t limit;
    uint64_t size;
    bool aligns_tracks;
    bool is_held;
    bool has_forgotten;
    uint64_t forgotten_until; /* no track has lost an event from this time on */
    uint64_t forgotten_events;
    struct chunk_queue latest;
    struct chunk_queue lasting; /* outside the limit, like the catalog */
};

static void forget_oldest(struct ring *ring)
{
    struct kept_chunk *chunk = ring->latest.oldest;

    ring->latest.oldest = chunk->next;
    ring->has_forgotten = true;
    ring->forgotten_until = MAX(ring->forgotten_until, chunk->header.end + 1);
    ring->size -= sizeof(*chunk) + chunk->header.size;
    ring->forgotten_events += chunk->header.count;
    free(chunk);
}

static bool take_chunk(struct chunk_sink *sink, const struct chunk_header *header,
                       const byte_buffer *payload, struct error *error)
{
    struct ring *ring = CONTAINER_OF(sink, struct ring, sink);
    size_t size = sizeof(struct kept_chunk) + payload->count;
    bool lasts = header->type == CHUNK_RAW && header->track >= RAW_FIRST_LASTING_CHANNEL;
    struct chunk_queue *queue = lasts ? &ring->lasting : &ring->latest;
    uint64_t limit = ring->is_held ? MAX(ring->limit, ring->limit + HELD_ROOM) : ring->limit;
    (void)error;

    while (!lasts && queue->oldest && ring->size + size > limit)
        forget_oldest(ring);

    struct kept_chunk *chunk = memory_resize(NULL, 1, size);
    chunk->next = NULL;
    chunk->header = *header;
    chunk->header.size = (uint32_t)payload->count;
    memcpy(chunk->payload, payload->items, payload->count);

    *(queue->oldest ? &queue->newest->next : &queue->oldest) = chunk;
    queue->newest = chunk;
    ring->size += lasts ? 0 : size;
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

void ring_align_tracks(struct ring *ring)
{
    ring->aligns_tracks = true;
}

void ring_hold(struct ring *ring, bool is_held)
{
    ring->is_held = is_held;
}

size_t ring_chunk_events(uint64_t size)
{
    return MIN(size / BYTES_AN_EVENT / FEWEST_CHUNKS, PACKER_CHUNK_EVENTS);
}

/* Counts cannot be divided, so it is where a stretch of them begins, if that costs little. */
static uint64_t choose_start(const struct ring *ring, const struct catalog *catalog)
{
    uint64_t earliest = ring->forgotten_until;
    uint64_t stretch = UINT64_MAX;
    uint64_t end = earliest;
    if (!ring->aligns_tracks || !ring->has_forgotten)
        return 0;

    for (const struct kept_chunk *chunk = ring->latest.oldest; chunk; chunk = chunk->next) {
        const struct chunk_header *header = &chunk->header;

        end = MAX(end, header->end);
        if (header->end >= earliest &&
            catalog_type_of(catalog, header->track)->kind == TRACK_COUNTS)
            stretch = MIN(stretch, header->end);
    }
    return stretch - earliest <= (end - earliest) / 4 ? stretch : earliest;
}

/* Adds the events before `start`, which are left out, to `forgotten`. */
static bool save_queue(const struct chunk_queue *queue, uint64_t start, uint64_t *forgotten,
                       struct writer *writer, struct error *error)
{
    struct section_codec codec = {.yield_hook = writer->sink.yield_hook};
    struct columns columns = {0};
    AUTO_FREE byte_buffer raw = {0};
    AUTO_FREE byte_buffer payload = {0};
    bool ok = true;

    for (const struct kept_chunk *chunk = queue->oldest; ok && chunk; chunk = chunk->next) {
        struct bytes stored = bytes_over(chunk->payload, chunk->header.size);
        struct chunk_header header = chunk->header;
        if (header.end < start) {
            *forgotten += header.count;
            continue;
        }

        payload.count = 0;
        if (header.type == CHUNK_RAW) {
            section_take(&codec, &stored, &raw);
            section_put(&codec, &payload, raw.items, raw.count, SECTION_REPETITIVE);
        } else {
            columns_unpack(&columns, &codec, FORMAT_VERSION, stored);
            if (header.start < start)
                trim_chunk(&columns, &header, start, writer->catalog);
            *forgotten += chunk->header.count - header.count;
            columns_pack(&columns, &codec, true, &payload);
        }
        ok = writer->sink.take(&writer->sink, &header, &payload, error);
    }

    columns_free(&columns);
    section_codec_free(&codec);
    return ok;
}

bool ring_save(const struct ring *ring, struct writer *writer, struct error *error)
{
    uint64_t start = choose_start(ring, writer->catalog);
    uint64_t forgotten = ring->forgotten_events;

    return save_queue(&ring->lasting, 0, &forgotten, writer, error) &&
           save_queue(&ring->latest, start, &forgotten, writer, error) &&
           (!ring->has_forgotten ||
            writer_add_gap(writer, MESSAGE("ring-overwritten", "the ring overwrote older events"),
                           "raise --ring to see further back", forgotten, error));
}

bool ring_has_forgotten(const struct ring *ring)
{
    return ring->has_forgotten;
}

static void free_queue(struct chunk_queue *queue)
{
    while (queue->oldest) {
        struct kept_chunk *chunk = queue->oldest;
        queue->oldest = chunk->next;
        free(chunk);
    }
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;

    free_queue(&ring->latest);
    free_queue(&ring->lasting);
    free(ring);
}
