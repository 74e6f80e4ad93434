#include "analysis/timeline/span_store.h"

#include "analysis/timeline/span_codec.h"
#include "os/files.h"

#include <unistd.h>

#define TILE_SPANS 4096
#define TILE_CHILDREN 16
#define LEVELS 12 /* enough for 2^56 spans */

/* Tile i of a level is made of the tiles from i * TILE_CHILDREN on, of the level below. */
struct span_tile {
    uint64_t start; /* the earliest of its spans' starts */
    uint64_t first_end;
    uint64_t end;
    uint64_t resolution;
    uint64_t offset; /* in the file */
    uint32_t size;
    uint32_t count;
};

typedef VECTOR(struct span_tile) span_tile_list;

struct stored_lane {
    span_tile_list levels[LEVELS];
    size_t top; /* the highest level that has a tile */

    struct span_columns pending; /* the spans of the next tile of level 0 */
    struct span_tile next;
};

struct span_store {
    int descriptor;
    uint64_t size;
    struct error failure; /* the first */
    VECTOR(struct stored_lane *) lanes;

    struct span_codec codec;
    struct span_columns columns;
    byte_buffer packed;
    merged_span_list spans;
};

struct span_store *span_store_open(struct error *error)
{
    int descriptor = file_open_temporary(error);
    if (descriptor < 0)
        return NULL;

    struct span_store *store = memory_new(struct span_store);
    store->descriptor = descriptor;
    return store;
}

static void write_tile(struct span_store *store, struct span_columns *columns,
                       struct span_tile *tile)
{
    tile->count = (uint32_t)columns->count;

    bool is_packed = span_codec_pack(&store->codec, columns, &store->packed);
    if (!store->failure.code &&
        !(is_packed &&
          file_write_all(store->descriptor, store->packed.items, store->packed.count))) {
        error_set_system(&store->failure, "cannot keep the timeline in %s",
                         file_temporary_directory());
        error_advise(&store->failure,
                     "set TMPDIR to a folder with room, or view a part with --time");
    }

    tile->offset = store->size;
    tile->size = (uint32_t)store->packed.count;
    store->size += tile->size;
}

static bool read_tile(struct span_store *store, const struct span_tile *tile,
                      merged_span_list *spans, uint64_t resolution, struct error *error)
{
    store->packed.count = 0;
    if (file_append_from(&store->packed, store->descriptor, tile->size, tile->offset) < 0)
        return error_set_system(error, "cannot read the timeline's temporary file");

    return span_codec_unpack(&store->codec, buffer_bytes(&store->packed), spans, resolution) ||
           error_set(error, ERROR_SYSTEM, "the timeline's temporary file is damaged");
}

/* Makes one tile of several, at the finest resolution that its spans fit. */
static struct span_tile merge_tiles(struct span_store *store, const struct span_tile *children,
                                    size_t count)
{
    struct span_tile tile = children[0];

    for (size_t i = 1; i < count; i++) {
        tile.start = MIN(tile.start, children[i].start);
        tile.first_end = MIN(tile.first_end, children[i].first_end);
        tile.end = MAX(tile.end, children[i].end);
        tile.resolution = MAX(tile.resolution, children[i].resolution);
    }

    /* Anything much finer than this seldom fits, and each attempt is a pass over the spans. */
    tile.resolution = MAX(tile.resolution, (tile.end - tile.first_end) / TILE_SPANS / 2);
    for (size_t i = 0; i < count && !store->failure.code; i++)
        read_tile(store, &children[i], &store->spans, tile.resolution, &store->failure);
    while (store->spans.count > TILE_SPANS && tile.resolution < UINT64_MAX) {
        tile.resolution = merged_spans_next_resolution(tile.resolution);
        merged_spans_coarsen(&store->spans, tile.resolution);
    }

    vector_each(span, &store->spans)
        span_columns_put(&store->columns, span);
    merged_spans_clear(&store->spans);
    write_tile(store, &store->columns, &tile);
    return tile;
}

/* Gives the tiles of a level that have no parent one. */
static void add_parent(struct span_store *store, struct stored_lane *lane, size_t level)
{
    const span_tile_list *children = &lane->levels[level];
    size_t first = lane->levels[level + 1].count * TILE_CHILDREN;

    if (first < children->count) {
        struct span_tile tile =
            merge_tiles(store, children->items + first, children->count - first);
        vector_push(&lane->levels[level + 1], tile);
        lane->top = MAX(lane->top, level + 1);
    }
}

static void end_tile(struct span_store *store, struct stored_lane *lane)
{
    write_tile(store, &lane->pending, &lane->next);
    vector_push(&lane->levels[0], lane->next);

    for (size_t level = 0; lane->levels[level].count % TILE_CHILDREN == 0; level++)
        add_parent(store, lane, level);
}

void span_store_add(struct span_store *store, size_t index, const struct merged_span *span)
{
    struct stored_lane **place = vector_reach(&store->lanes, index);
    if (UNLIKELY(!*place))
        *place = memory_new(struct stored_lane);

    struct stored_lane *lane = *place;
    if (UNLIKELY(!lane->pending.count))
        lane->next = (struct span_tile){.start = span->start, .first_end = span->end};

    lane->next.start = MIN(lane->next.start, span->start);
    lane->next.first_end = MIN(lane->next.first_end, span->end);
    lane->next.end = MAX(lane->next.end, span->end);
    span_columns_put(&lane->pending, span);
    if (UNLIKELY(lane->pending.count == TILE_SPANS))
        end_tile(store, lane);
}

bool span_store_finish(struct span_store *store, struct error *error)
{
    vector_each(place, &store->lanes) {
        struct stored_lane *lane = *place;
        if (!lane)
            continue;

        if (lane->pending.count)
            end_tile(store, lane);
        span_columns_free(&lane->pending);
        for (size_t level = 0; level < lane->top || lane->levels[level].count > 1; level++)
            add_parent(store, lane, level);
    }

    if (store->failure.code)
        *error = store->failure;
    return !store->failure.code;
}

/* Appends the tiles that answer a query, in order, from this one or from those below it. */
static void choose_tiles(const struct stored_lane *lane, size_t level, size_t index,
                         const struct span_query *query, span_tile_list *chosen)
{
    const struct span_tile *tile = &lane->levels[level].items[index];
    if (tile->start > query->end || tile->end < query->start)
        return;

    /* Of a later tile, only spans that reach back to the query matter, and those are long. */
    uint64_t distance = tile->first_end - MIN(tile->first_end, query->end);
    if (!level || tile->resolution <= MAX(query->resolution, distance)) {
        vector_push(chosen, *tile);
        return;
    }

    size_t end = MIN((index + 1) * TILE_CHILDREN, lane->levels[level - 1].count);
    for (size_t child = index * TILE_CHILDREN; child < end; child++)
        choose_tiles(lane, level - 1, child, query, chosen);
}

static span_tile_list tiles_for(const struct span_store *store, size_t index,
                                const struct span_query *query)
{
    const struct stored_lane *lane = index < store->lanes.count ? store->lanes.items[index] : NULL;
    span_tile_list chosen = {0};

    if (lane)
        choose_tiles(lane, lane->top, 0, query, &chosen);
    return chosen;
}

uint64_t span_store_cost(const struct span_store *store, size_t lane,
                         const struct span_query *query)
{
    AUTO_FREE span_tile_list tiles = tiles_for(store, lane, query);
    uint64_t cost = 0;

    vector_each(tile, &tiles)
        cost += tile->count;
    return cost;
}

bool span_store_read(struct span_store *store, size_t lane, const struct span_query *query,
                     merged_span_list *spans, struct error *error)
{
    AUTO_FREE span_tile_list tiles = tiles_for(store, lane, query);

    vector_each(tile, &tiles) {
        if (!read_tile(store, tile, &store->spans, 0, error)) {
            merged_spans_clear(&store->spans);
            return false;
        }

        vector_each(span, &store->spans) {
            if (span->start <= query->end && span->end >= query->start)
                merged_spans_append(spans, span, query->resolution);
            else
                merged_span_free_text(span);
        }
        store->spans.count = 0;
    }
    return true;
}

void span_store_close(struct span_store *store)
{
    if (!store)
        return;

    vector_each(lane, &store->lanes) {
        if (!*lane)
            continue;

        for (size_t level = 0; level < LEVELS; level++)
            vector_free(&(*lane)->levels[level]);
        span_columns_free(&(*lane)->pending);
        free(*lane);
    }
    vector_free(&store->lanes);

    span_codec_free(&store->codec);
    span_columns_free(&store->columns);
    vector_free(&store->packed);
    vector_free(&store->spans);
    close(store->descriptor);
    free(store);
}
