#include "analysis/hot_spots.h"

enum answer {
    ANSWER_NOT_ASKED,
    ANSWER_WANTED,
    ANSWER_UNWANTED,
};

static bool is_wanted(struct hot_spots *spots, uint32_t function)
{
    uint8_t *answer = vector_reach(&spots->answers, function);

    if (*answer == ANSWER_NOT_ASKED)
        *answer = !spots->is_wanted || spots->is_wanted(spots, function) ? ANSWER_WANTED
                                                                         : ANSWER_UNWANTED;
    return *answer == ANSWER_WANTED;
}

static int compare_spots(const void *left, const void *right)
{
    const struct hot_spot *a = left;
    const struct hot_spot *b = right;
    int order = COMPARE(a->function, b->function);

    order = order ? order : COMPARE(a->offset, b->offset);
    order = order ? order : COMPARE(a->caller, b->caller);
    return order ? order : COMPARE(a->thread, b->thread);
}

static struct hot_spot *find_spot(struct hot_spots *spots, const struct hot_spot *like)
{
    uint64_t key = ((uint64_t)like->function << 32 | like->offset) ^
                   ((uint64_t)like->caller << 32 | like->thread) * UINT64_C(0xff51afd7ed558ccd);

    /* Another spot may have the same key. */
    for (uint64_t index; (index = map_get(&spots->indexes, key)); key++) {
        if (compare_spots(&spots->spots.items[index - 1], like) == 0)
            return &spots->spots.items[index - 1];
    }
    map_put(&spots->indexes, key, 1 + vector_push(&spots->spots, *like));
    return vector_last(&spots->spots);
}

static void add_sample(struct hot_spots *spots, const id_list *stack, const struct batch *batch,
                       const struct event *event)
{
    const struct detail *detail = event_detail(batch, event);
    uint64_t count = detail ? detail_value(detail, SAMPLE_COUNT) : 1;
    struct hot_spot like = {
        .function = *vector_last(stack),
        .offset = event->id,
        .caller = stack->count > 1 ? stack->items[stack->count - 2] : HOT_SPOT_NO_CALLER,
        .thread = batch->thread,
    };

    struct hot_spot *spot = find_spot(spots, &like);
    spot->span = MAX(MAX(spot->span, 1), (uint32_t)detail_value(detail, SAMPLE_SPAN));
    spot->samples += count;
}

void hot_spots_take(struct hot_spots *spots, const struct batch *batch)
{
    id_list *stack = vector_reach(&spots->stacks, batch->thread);

    vector_reserve(stack, batch->count + 1);
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        stack->items[stack->count] = event->id;
        stack->count += (size_t)(event_pushes(event->kind) - event_pops(event->kind));
        if (event->kind == EVENT_SAMPLE && stack->count && is_wanted(spots, *vector_last(stack)))
            add_sample(spots, stack, batch, event);
    }
    if (batch->ends_thread)
        vector_free(stack);
}

void hot_spots_finish(struct hot_spots *spots)
{
    vector_sort(&spots->spots, compare_spots);
    map_free(&spots->indexes);
}

void hot_spots_free(struct hot_spots *spots)
{
    vector_each(stack, &spots->stacks)
        vector_free(stack);
    vector_free(&spots->stacks);
    vector_free(&spots->spots);
    vector_free(&spots->answers);
    map_free(&spots->indexes);
}
