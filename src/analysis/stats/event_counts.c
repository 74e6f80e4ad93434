#include "analysis/stats/event_counts.h"

static void add_batch(struct presence *presence, const struct batch *batch)
{
    uint64_t first = batch->events[0].time;

    presence->first = presence->events ? MIN(presence->first, first) : first;
    presence->last = MAX(presence->last, batch->events[batch->count - 1].time);
    presence->events += batch->count;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct census *census = CONTAINER_OF(sink, struct census, sink);
    (void)error;
    if (!batch->count)
        return true;

    add_batch(&census->all, batch);
    add_batch(vector_reach(&census->threads, batch->thread), batch);
    for (size_t i = 0; i < batch->count; i++)
        census->kinds[batch->events[i].kind]++;
    return true;
}

void census_start(struct census *census)
{
    *census = (struct census){.sink.take = take_batch};
}

void census_free(struct census *census)
{
    vector_free(&census->threads);
}
