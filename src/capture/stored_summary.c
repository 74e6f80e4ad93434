#include "capture/stored_summary.h"

#include "analysis/tree/summary.h"
#include "base/units.h"
#include "file/fold.h"
#include "os/time.h"

/* It may take one part in so many of the time since the start, and a little to begin with. */
#define TIME_SHARE 20
#define FIRST_ALLOWANCE (2 * MILLISECOND)

#define MOST_PATHS (1U << 16)

/* Fewer are reported in a few milliseconds anyway. */
#define FEWEST_EVENTS (1U << 21)

struct stored_summary {
    struct catalog *catalog;
    const struct yield_hook *yield_hook;
    struct fold *fold; /* null once it has given up */
    struct tree *tree;
    VECTOR(struct fold_carry) carries;
    id_list costs; /* by track: 1 + the probe's cost that its calls were timed with */
    uint64_t events;
    uint64_t start;
    uint64_t spent;
};

static void give_up(struct stored_summary *summary)
{
    fold_free(summary->fold);
    tree_free(summary->tree);
    summary->fold = NULL;
    summary->tree = NULL;
}

static bool deliver(struct stored_summary *summary)
{
    struct error unused;

    return fold_deliver(summary->fold, summary->carries.items, &summary->tree->sink, &unused) &&
           summary->tree->nodes.count <= MOST_PATHS;
}

static bool add_chunk(struct stored_summary *summary, const struct chunk_header *header,
                      const struct columns *columns)
{
    uint32_t cost = 1 + summary->catalog->tracks.items[header->track].probe_cost;
    uint32_t *known = vector_reach(&summary->costs, header->track);
    uint64_t start = time_of_thread();
    if ((*known && *known != cost) || yield_hook_is_set(summary->yield_hook) ||
        summary->spent > FIRST_ALLOWANCE + (time_now() - summary->start) / TIME_SHARE)
        return false;

    *known = cost;
    summary->events += header->count;
    vector_reach(&summary->carries, header->track)->chunks_left = SIZE_MAX;
    fold_add_chunk(summary->fold, &(struct chunk_place){.header = *header}, columns);

    bool ok = deliver(summary);
    summary->spent += time_of_thread() - start;
    return ok;
}

/* Several threads may pack, and add tracks. */
static void watch_chunk(void *context, const struct chunk_header *header,
                        const struct columns *columns)
{
    struct stored_summary *summary = context;

    pthread_mutex_lock(&summary->catalog->lock);
    if (summary->fold && !add_chunk(summary, header, columns))
        give_up(summary);
    pthread_mutex_unlock(&summary->catalog->lock);
}

struct stored_summary *stored_summary_start(struct catalog *catalog, struct packer *packer,
                                            const struct yield_hook *yield_hook)
{
    if (!fold_suits(catalog))
        return NULL;

    struct stored_summary *summary = memory_new(struct stored_summary);
    summary->catalog = catalog;
    summary->yield_hook = yield_hook;
    summary->fold = fold_create(catalog, FORMAT_VERSION, false);
    summary->tree = tree_create(catalog, catalog->types.items[0], GROUP_TRACK, false);
    summary->start = time_now();
    packer_watch(packer, watch_chunk, summary);
    return summary;
}

bool stored_summary_save(struct stored_summary *summary, struct writer *writer, struct error *error)
{
    if (!summary || !summary->fold || summary->events < FEWEST_EVENTS)
        return true;

    struct packer *packer = packer_create(&writer->sink, SIZE_MAX, true);
    uint64_t events = writer->event_count;

    packer_set_chunk_type(packer, CHUNK_SUMMARY);
    bool ok = summary_deliver(summary->tree, packer_sink(packer), error);
    writer->event_count = events;
    packer_free(packer);
    return ok;
}

void stored_summary_free(struct stored_summary *summary)
{
    if (!summary)
        return;

    give_up(summary);
    vector_each(carry, &summary->carries)
        vector_free(&carry->starts);
    vector_free(&summary->carries);
    vector_free(&summary->costs);
    free(summary);
}
