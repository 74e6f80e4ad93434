#include "file/packer.h"

#include "file/columns.h"

#include <assert.h>

/* Details can fill a chunk long before its events do. */
#define MOST_EXTRAS (CHUNK_LARGEST / 2)

struct lane {
    struct column_encoder encoder;
    uint32_t sequence;
};

struct channel {
    struct chunk_header header; /* of the chunk that is being filled */
    byte_buffer bytes;
};

/* What it takes to finish a chunk. There are as many as threads have ever done so at once. */
struct press {
    struct section_codec codec;
    byte_buffer payload;
};

struct packer {
    struct sink sink;
    struct chunk_sink *output;
    size_t chunk_events;
    bool compress;

    pthread_mutex_t lock;
    VECTOR(struct lane *) lanes; /* by thread; null before it starts and after it ends */
    VECTOR(struct press *) idle_presses;
    VECTOR(struct channel) channels;
    uint64_t event_count;
};

static struct press *borrow_press(struct packer *packer)
{
    pthread_mutex_lock(&packer->lock);
    struct press *press = packer->idle_presses.count
                              ? packer->idle_presses.items[--packer->idle_presses.count]
                              : memory_new(struct press);
    pthread_mutex_unlock(&packer->lock);
    return press;
}

/* Gives the press back. */
static bool hand_over(struct packer *packer, const struct chunk_header *header, struct press *press,
                      struct error *error)
{
    pthread_mutex_lock(&packer->lock);
    bool ok = packer->output->take(packer->output, header, &press->payload, error);
    packer->event_count += ok ? header->count : 0;
    vector_push(&packer->idle_presses, press);
    pthread_mutex_unlock(&packer->lock);
    return ok;
}

static bool end_chunk(struct packer *packer, uint32_t thread, struct lane *lane,
                      struct error *error)
{
    struct column_encoder *encoder = &lane->encoder;
    if (!encoder->columns.deltas.count)
        return true;

    struct chunk_header header = {
        .type = CHUNK_EVENTS,
        .thread = thread,
        .sequence = lane->sequence++,
        .count = (uint32_t)encoder->columns.deltas.count,
        .start = encoder->start,
        .end = encoder->time,
    };
    struct press *press = borrow_press(packer);
    press->payload.count = 0;
    columns_pack(&encoder->columns, &press->codec, packer->compress, &press->payload);
    column_encoder_restart(encoder);
    return hand_over(packer, &header, press, error);
}

static void free_lane(struct lane *lane)
{
    if (lane)
        column_encoder_free(&lane->encoder);
    free(lane);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct packer *packer = CONTAINER_OF(sink, struct packer, sink);

    pthread_mutex_lock(&packer->lock);
    struct lane **slot = vector_reach(&packer->lanes, batch->thread);
    struct lane *lane = *slot ? *slot : memory_new(struct lane);
    *slot = batch->ends_thread ? NULL : lane;
    pthread_mutex_unlock(&packer->lock);

    column_encoder_add(&lane->encoder, batch);

    const struct columns *columns = &lane->encoder.columns;
    bool ends_chunk = batch->ends_thread || columns->deltas.count >= packer->chunk_events ||
                      columns->extras.count >= MOST_EXTRAS;
    bool ok = !ends_chunk || end_chunk(packer, batch->thread, lane, error);
    if (batch->ends_thread)
        free_lane(lane);
    return ok;
}

static bool end_raw_chunk(struct packer *packer, struct channel *channel, struct error *error)
{
    if (!channel->bytes.count)
        return true;

    struct press *press = borrow_press(packer);
    press->payload.count = 0;
    section_put(&press->codec, &press->payload, channel->bytes.items, channel->bytes.count,
                packer->compress ? SECTION_REPETITIVE : SECTION_STORED);
    bool ok = hand_over(packer, &channel->header, press, error);

    channel->bytes.count = 0;
    channel->header.count = 0;
    channel->header.sequence++;
    return ok;
}

static struct channel *find_channel(struct packer *packer, uint32_t number)
{
    vector_each(channel, &packer->channels) {
        if (channel->header.thread == number)
            return channel;
    }
    vector_push(&packer->channels, (struct channel){{.type = CHUNK_RAW, .thread = number}});
    return vector_last(&packer->channels);
}

static bool take_piece(struct sink *sink, const struct raw_piece *piece, struct error *error)
{
    struct packer *packer = CONTAINER_OF(sink, struct packer, sink);
    struct channel *channel = find_channel(packer, piece->channel);
    assert(piece->size <= RAW_LARGEST_PIECE);

    if (!channel->bytes.count)
        channel->header.start = piece->start;
    channel->header.end = piece->end;
    channel->header.count += piece->events;
    buffer_put(&channel->bytes, piece->data, piece->size);
    if (channel->bytes.count < packer->chunk_events)
        return true;

    /* What it takes to decode the chunk goes first, as the file may end after any of them. */
    vector_each(other, &packer->channels) {
        if (other->header.thread >= RAW_FIRST_LASTING_CHANNEL &&
            !end_raw_chunk(packer, other, error))
            return false;
    }
    return end_raw_chunk(packer, channel, error);
}

struct packer *packer_create(struct chunk_sink *output, size_t chunk_events, bool compress)
{
    struct packer *packer = memory_new(struct packer);

    packer->sink = (struct sink){
        .take = take_batch,
        .is_concurrent = true,
        .take_raw = take_piece,
        .raw_piece_size = chunk_events,
    };
    packer->output = output;
    packer->chunk_events = chunk_events;
    packer->compress = compress;
    pthread_mutex_init(&packer->lock, NULL);
    return packer;
}

struct sink *packer_sink(struct packer *packer)
{
    return &packer->sink;
}

bool packer_flush(struct packer *packer, struct error *error)
{
    for (size_t thread = 0; thread < packer->lanes.count; thread++) {
        struct lane *lane = packer->lanes.items[thread];
        if (lane && !end_chunk(packer, (uint32_t)thread, lane, error))
            return false;
    }
    vector_each(channel, &packer->channels) {
        if (!end_raw_chunk(packer, channel, error))
            return false;
    }
    return true;
}

uint64_t packer_event_count(const struct packer *packer)
{
    return packer->event_count;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;

    vector_each(lane, &packer->lanes)
        free_lane(*lane);
    vector_each(press, &packer->idle_presses) {
        section_codec_free(&(*press)->codec);
        vector_free(&(*press)->payload);
        free(*press);
    }
    vector_each(channel, &packer->channels)
        vector_free(&channel->bytes);
    vector_free(&packer->channels);
    vector_free(&packer->lanes);
    vector_free(&packer->idle_presses);
    free(packer);
}
