#include "analysis/annotate/hot_spots.h"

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
    order = order ? order : COMPARE(a->is_block * a->span, b->is_block * b->span);
    order = order ? order : COMPARE(a->caller, b->caller);
    return order ? order : COMPARE(a->track, b->track);
}

static struct hot_spot *find_spot(struct hot_spots *spots, const struct hot_spot *like)
{
    uint64_t key = ((uint64_t)like->function << 32 | like->offset) ^
                   ((uint64_t)like->caller << 32 | like->track) * UINT64_C(0xff51afd7ed558ccd);

    /* Another spot may have the same key. */
    for (uint64_t index; (index = map_get(&spots->indexes, key)); key++) {
        if (compare_spots(&spots->spots.items[index - 1], like) == 0)
            return &spots->spots.items[index - 1];
    }
    map_put(&spots->indexes, key, 1 + vector_push(&spots->spots, *like));
    return vector_last(&spots->spots);
}

static bool is_inlined(const struct hot_spots *spots, uint32_t function)
{
    return spots->catalog && spots->catalog->functions.items[function].is_inlined;
}

static void add_spot(struct hot_spots *spots, const id_list *stack, const struct batch *batch,
                     const struct event *event)
{
    size_t top = stack->count - 1;
    while (top && is_inlined(spots, stack->items[top]))
        top--;
    if (!is_wanted(spots, stack->items[top]))
        return;

    const struct detail *detail = event_detail(batch, event);
    bool is_block = event->kind == EVENT_BLOCK;
    struct hot_spot like = {
        .function = stack->items[top],
        .offset = event->id,
        .span = (uint32_t)MAX(
            (is_block ? detail_value(detail, BLOCK_SIZE) : detail_value(detail, SAMPLE_SPAN)), 1),
        .caller = top ? stack->items[top - 1] : HOT_SPOT_NO_CALLER,
        .track = batch->track,
        .is_block = is_block,
    };
    if (top + 1 < stack->count && like.offset != NO_OFFSET)
        like.offset -= (uint32_t)spots->catalog->functions.items[like.function].address;

    struct hot_spot *spot = find_spot(spots, &like);
    spot->span = MAX(spot->span, like.span);
    spot->samples +=
        detail ? detail_value(detail, is_block ? (int)BLOCK_RUNS : (int)SAMPLE_COUNT) : 1;
    if (!is_block)
        spot->weight += detail ? detail_value(detail, SAMPLE_WEIGHT) : 1;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct hot_spots *spots = CONTAINER_OF(sink, struct hot_spots, sink);
    id_list *stack = vector_reach(&spots->stacks, batch->track);
    (void)error;

    vector_reserve(stack, batch->count + 1);
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        stack->items[stack->count] = event->id;
        stack->count += (size_t)(event_pushes(event->kind) - event_pops(event->kind));
        if ((event->kind == EVENT_SAMPLE || event->kind == EVENT_BLOCK) && stack->count)
            add_spot(spots, stack, batch, event);
    }
    if (batch->ends_track)
        vector_free(stack);
    return true;
}

void hot_spots_start(struct hot_spots *spots)
{
    *spots = (struct hot_spots){.sink.take = take_batch};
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
