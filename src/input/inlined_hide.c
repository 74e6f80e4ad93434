#include "input/inlined.h"
#include "model/stage.h"

struct hider {
    struct stage stage;
    VECTOR(id_list) stacks; /* by track, as given */
    uint64_t values[DETAIL_MOST_VALUES];
};

static bool is_inlined(const struct catalog *catalog, uint64_t function)
{
    return function < catalog->functions.count && catalog->functions.items[function].is_inlined;
}

/* The outermost frame stays, since nothing else could take its time. */
static bool is_top_hidden(const struct catalog *catalog, const id_list *stack)
{
    return stack->count > 1 && is_inlined(catalog, *vector_last(stack));
}

static uint32_t offset_in_holder(const struct catalog *catalog, id_list stack, uint32_t address)
{
    while (is_top_hidden(catalog, &stack))
        stack.count--;

    const struct function *holder = &catalog->functions.items[*vector_last(&stack)];
    return address == NO_OFFSET ? NO_OFFSET : address - (uint32_t)holder->address;
}

static void pass_wait(struct hider *hider, const struct event *event, struct detail wait)
{
    size_t count = 0;

    for (size_t i = 0; i < MIN(wait.value_count, DETAIL_MOST_VALUES); i++) {
        if (i < WAIT_WAKER_STACK || !is_inlined(hider->stage.stream.catalog, wait.values[i]))
            hider->values[count++] = wait.values[i];
    }
    wait.values = hider->values;
    wait.value_count = count;
    batcher_add_detailed(&hider->stage.batcher, event->kind, event->id, event->time, &wait);
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct hider *hider = CONTAINER_OF(stage, struct hider, stage);
    const struct catalog *catalog = stage->stream.catalog;
    id_list *stack = vector_reach(&hider->stacks, batch->track);

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);

        if (event_pushes(event->kind))
            vector_push(stack, event->id);
        bool is_hidden = is_top_hidden(catalog, stack);
        if (event_pops(event->kind))
            stack->count--;

        if (is_hidden && event->kind == EVENT_SAMPLE)
            batcher_add_detailed(&stage->batcher, EVENT_SAMPLE,
                                 offset_in_holder(catalog, *stack, event->id), event->time, detail);
        else if (detail_as(detail, DETAIL_WAIT))
            pass_wait(hider, event, *detail);
        else if (!is_hidden || !(event_pushes(event->kind) || event_pops(event->kind)))
            batcher_forward(&stage->batcher, batch, event);
    }
    if (batch->ends_track)
        vector_free(stack);
}

static void free_hider(struct stage *stage)
{
    struct hider *hider = CONTAINER_OF(stage, struct hider, stage);

    vector_each(stack, &hider->stacks)
        vector_free(stack);
    vector_free(&hider->stacks);
    free(hider);
}

struct stream *inlined_hide(struct stream *inner)
{
    struct catalog *catalog = inner->catalog;
    bool has_inlined = false;

    metadata_remove(metadata_of(catalog), METADATA_INLINED);
    vector_each(function, &catalog->functions)
        has_inlined = has_inlined || function->is_inlined;
    if (!has_inlined)
        return inner;

    struct hider *hider = memory_new(struct hider);
    hider->stage.rewrite = rewrite;
    hider->stage.free = free_hider;
    return stage_wrap(&hider->stage, inner);
}
