#include "file/packer.h"

#include <assert.h>

/* Details can fill a chunk long before its events do. */
#define MOST_EXTRAS (CHUNK_LARGEST / 2)

/* Likewise a ring's small chunks, which have to stay a fraction of the ring. */
#define EXTRAS_AN_EVENT 12

struct packed_track {
    struct column_encoder encoder;
    uint32_t sequence;
};

struct channel {
    struct chunk_header header; /* of the chunk that is being filled */
    byte_buffer bytes;
};

/* What it takes to finish a chunk. There are as many as threads have ever done so at once. */
struct compressor {
    struct section_codec codec;
    byte_buffer payload;
};

struct packer {
    struct sink sink;
    struct chunk_sink *output;
    size_t chunk_events;
    bool compress;
    bool aligns_tracks;
    size_t unflushed; /* events, if it does */
    enum chunk_type type;
    packer_watcher *watch; /* or null */
    void *watch_context;

    pthread_mutex_t lock;
    VECTOR(struct packed_track *) tracks; /* by track; null before it starts and after it ends */
    VECTOR(struct compressor *) idle_compressors;
    VECTOR(struct channel) channels;
    uint64_t event_count;
};

static struct compressor *borrow_compressor(struct packer *packer)
{
    pthread_mutex_lock(&packer->lock);
    struct compressor *compressor =
        packer->idle_compressors.count
            ? packer->idle_compressors.items[--packer->idle_compressors.count]
            : memory_new(struct compressor);
    pthread_mutex_unlock(&packer->lock);
    compressor->codec.yield_hook = packer->output->yield_hook;
    return compressor;
}

/* Gives the compressor back. */
static bool hand_over(struct packer *packer, const struct chunk_header *header,
                      struct compressor *compressor, struct error *error)
{
    pthread_mutex_lock(&packer->lock);
    bool ok = packer->output->take(packer->output, header, &compressor->payload, error);
    packer->event_count += ok ? header->count : 0;
    vector_push(&packer->idle_compressors, compressor);
    pthread_mutex_unlock(&packer->lock);
    return ok;
}

static bool end_chunk(struct packer *packer, uint32_t track, struct packed_track *packed,
                      struct error *error)
{
    struct column_encoder *encoder = &packed->encoder;
    if (!encoder->columns.deltas.count)
        return true;

    struct chunk_header header = {
        .type = packer->type,
        .track = track,
        .sequence = packed->sequence++,
        .count = (uint32_t)encoder->columns.deltas.count,
        .start = encoder->start,
        .end = encoder->time,
    };
    struct compressor *compressor = borrow_compressor(packer);
    compressor->payload.count = 0;
    columns_pack(&encoder->columns, &compressor->codec, packer->compress, &compressor->payload);
    if (packer->watch)
        packer->watch(packer->watch_context, &header, &encoder->columns);
    column_encoder_restart(encoder);
    return hand_over(packer, &header, compressor, error);
}

static void free_packed(struct packed_track *packed)
{
    if (packed)
        column_encoder_free(&packed->encoder);
    free(packed);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct packer *packer = CONTAINER_OF(sink, struct packer, sink);

    pthread_mutex_lock(&packer->lock);
    struct packed_track **slot = vector_reach(&packer->tracks, batch->track);
    struct packed_track *packed = *slot ? *slot : memory_new(struct packed_track);
    *slot = batch->ends_track ? NULL : packed;
    pthread_mutex_unlock(&packer->lock);

    column_encoder_add(&packed->encoder, batch);

    const struct columns *columns = &packed->encoder.columns;
    size_t most_extras = EXTRAS_AN_EVENT * packer->chunk_events + packed->encoder.checkpoint_size;
    bool ends_chunk = batch->ends_track || columns->deltas.count >= packer->chunk_events ||
                      columns->extras.count >= MIN(MOST_EXTRAS, most_extras);
    bool ok = !ends_chunk || end_chunk(packer, batch->track, packed, error);
    if (batch->ends_track)
        free_packed(packed);
    if (!ok || !packer->aligns_tracks)
        return ok;

    packer->unflushed += batch->count;
    return packer->unflushed < packer->chunk_events || packer_flush(packer, error);
}

static bool end_raw_chunk(struct packer *packer, struct channel *channel, struct error *error)
{
    if (!channel->bytes.count)
        return true;

    struct compressor *compressor = borrow_compressor(packer);
    compressor->payload.count = 0;
    section_put(&compressor->codec, &compressor->payload, channel->bytes.items,
                channel->bytes.count, packer->compress ? SECTION_REPETITIVE : SECTION_STORED);
    bool ok = hand_over(packer, &channel->header, compressor, error);

    channel->bytes.count = 0;
    channel->header.count = 0;
    channel->header.sequence++;
    return ok;
}

static struct channel *find_channel(struct packer *packer, uint32_t number)
{
    vector_each(channel, &packer->channels) {
        if (channel->header.track == number)
            return channel;
    }
    vector_push(&packer->channels, (struct channel){{.type = CHUNK_RAW, .track = number}});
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
        if (other->header.track >= RAW_FIRST_LASTING_CHANNEL &&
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
    packer->type = CHUNK_EVENTS;
    pthread_mutex_init(&packer->lock, NULL);
    return packer;
}

struct sink *packer_sink(struct packer *packer)
{
    return &packer->sink;
}

void packer_watch(struct packer *packer, packer_watcher *watch, void *context)
{
    packer->watch = watch;
    packer->watch_context = context;
}

void packer_set_chunk_type(struct packer *packer, enum chunk_type type)
{
    packer->type = type;
}

void packer_align_tracks(struct packer *packer)
{
    packer->aligns_tracks = true;
    packer->sink.is_concurrent = false;
}

bool packer_flush(struct packer *packer, struct error *error)
{
    packer->unflushed = 0;
    for (size_t track = 0; track < packer->tracks.count; track++) {
        struct packed_track *packed = packer->tracks.items[track];
        if (packed && !end_chunk(packer, (uint32_t)track, packed, error))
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

    vector_each(packed, &packer->tracks)
        free_packed(*packed);
    vector_each(compressor, &packer->idle_compressors) {
        section_codec_free(&(*compressor)->codec);
        vector_free(&(*compressor)->payload);
        free(*compressor);
    }
    vector_each(channel, &packer->channels)
        vector_free(&channel->bytes);
    vector_free(&packer->channels);
    vector_free(&packer->tracks);
    vector_free(&packer->idle_compressors);
    free(packer);
}
