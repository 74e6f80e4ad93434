#include "model/batcher.h"

#include <string.h>

void batcher_begin(struct batcher *batcher, struct sink *sink, uint32_t track, uint64_t watermark)
{
    batcher->sink = sink;
    batcher->track = track;
    batcher->watermark = watermark;
    batcher->failed = false;
    batcher->count = 0;
    batcher->detail_count = 0;
    batcher->store_used = 0;
}

static void pass_on(struct batcher *batcher, bool ends_track)
{
    struct batch batch = {
        .track = batcher->track,
        .ends_track = ends_track,
        .watermark = batcher->watermark,
        .events = batcher->events,
        .count = batcher->count,
        .details = batcher->details,
    };
    if (!batcher->failed && (batch.count || ends_track))
        batcher->failed = !batcher->sink->take(batcher->sink, &batch, &batcher->error);

    batcher->count = 0;
    batcher->detail_count = 0;
    batcher->store_used = 0;
}

void batcher_flush(struct batcher *batcher)
{
    pass_on(batcher, false);
}

bool batcher_finish(struct batcher *batcher, bool ends_track, struct error *error)
{
    pass_on(batcher, ends_track);
    if (batcher->failed)
        *error = batcher->error;
    return !batcher->failed;
}

void batcher_add_detailed(struct batcher *batcher, unsigned kind, uint32_t id, uint64_t time,
                          const struct detail *detail)
{
    if (!detail) {
        batcher_add(batcher, kind, id, time);
        return;
    }

    size_t value_count = MIN(detail->value_count, DETAIL_MOST_VALUES);
    size_t text_length = detail->text ? strnlen(detail->text, DETAIL_LONGEST_TEXT) : 0;
    size_t words = value_count + (detail->text ? text_length / sizeof(uint64_t) + 1 : 0);
    if (batcher->count == BATCH_CAPACITY || batcher->store_used + words > BATCHER_STORE_WORDS)
        batcher_flush(batcher);

    uint64_t *values = batcher->store + batcher->store_used;
    char *text = detail->text ? (char *)(values + value_count) : NULL;
    batcher->store_used += words;
    for (size_t i = 0; i < value_count; i++)
        values[i] = detail->values[i];
    if (text) {
        memcpy(text, detail->text, text_length);
        text[text_length] = '\0';
    }

    batcher->details[batcher->detail_count++] =
        (struct detail){detail->type, values, value_count, text};
    batcher->events[batcher->count++] =
        (struct event){time, id, (uint16_t)kind, (uint16_t)batcher->detail_count};
}
