#include "analysis/stats/shared_bins.h"

/* Under this thread, the sums over all of them. */
#define EVERY_THREAD UINT32_MAX

static uint64_t key_of(uint32_t thread, uint32_t function)
{
    return (uint64_t)thread << 32 | function;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct shared_bins *bins = CONTAINER_OF(sink, struct shared_bins, sink);
    id_list *stack = vector_reach(&bins->stacks, batch->track);
    uint32_t thread = bins->catalog->tracks.items[batch->track].thread;
    (void)error;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *sample = detail_as(event_detail(batch, event), DETAIL_SAMPLE);
        if (event_pushes(event->kind)) {
            vector_push(stack, event->id);
        } else if (event_pops(event->kind)) {
            stack->count--;
        } else if (stack->count && detail_value(sample, SAMPLE_SHARED)) {
            uint64_t count = detail_value(sample, SAMPLE_COUNT);
            map_add(&bins->samples, key_of(thread, *vector_last(stack)), count);
            map_add(&bins->samples, key_of(EVERY_THREAD, *vector_last(stack)), count);
        }
    }
    return true;
}

void shared_bins_start(struct shared_bins *bins, const struct catalog *catalog)
{
    *bins = (struct shared_bins){{.take = take_batch}, catalog};
}

uint64_t shared_bins_count(const struct shared_bins *bins, enum grouping grouping, uint32_t thread,
                           uint32_t function)
{
    return map_get(&bins->samples,
                   key_of(grouping == GROUP_THREAD ? thread : EVERY_THREAD, function));
}

void shared_bins_free(struct shared_bins *bins)
{
    vector_each(stack, &bins->stacks)
        vector_free(stack);
    vector_free(&bins->stacks);
    map_free(&bins->samples);
}
