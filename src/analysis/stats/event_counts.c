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
    struct event_counts *counts = CONTAINER_OF(sink, struct event_counts, sink);
    (void)error;
    if (!batch->count)
        return true;

    add_batch(&counts->all, batch);
    add_batch(vector_reach(&counts->tracks, batch->track), batch);
    for (size_t i = 0; i < batch->count; i++)
        counts->kinds[batch->events[i].kind]++;
    return true;
}

void event_counts_start(struct event_counts *counts)
{
    *counts = (struct event_counts){.sink.take = take_batch};
}

void event_counts_free(struct event_counts *counts)
{
    vector_free(&counts->tracks);
}
