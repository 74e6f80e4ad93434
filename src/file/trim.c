#include "file/trim.h"

struct trimming {
    struct sink sink;
    struct column_encoder encoder;
    uint64_t start;
};

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct trimming *trimming = CONTAINER_OF(sink, struct trimming, sink);
    id_list *stack = &trimming->encoder.stack;
    struct batch rest = *batch;
    (void)error;

    for (; rest.count && rest.events->time < trimming->start; rest.events++, rest.count--) {
        if (event_pushes(rest.events->kind))
            vector_push(stack, rest.events->id);
        else if (event_pops(rest.events->kind))
            stack->count--;
    }
    column_encoder_add(&trimming->encoder, &rest);
    return true;
}

void trim_chunk(struct columns *columns, struct chunk_header *header, uint64_t start,
                struct catalog *catalog)
{
    struct trimming trimming = {{.take = take_batch}, {.has_started = true, .time = start}, start};
    AUTO_FREE struct batcher *batcher = memory_new(struct batcher);

    batcher_begin(batcher, &trimming.sink, header->track, 0);
    columns_decode(columns, header, FORMAT_VERSION, false, &(struct column_position){0}, catalog,
                   batcher);
    batcher_flush(batcher);

    columns_free(columns);
    *columns = trimming.encoder.columns;
    header->start = start;
    header->count = (uint32_t)columns->deltas.count;
    vector_free(&trimming.encoder.stack);
}
