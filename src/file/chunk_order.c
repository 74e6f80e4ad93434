#include "file/chunk_order.h"

static bool is_before(const struct chunk_place *a, const struct chunk_place *b)
{
    return a->header.start != b->header.start ? a->header.start < b->header.start
                                              : a->offset < b->offset;
}

static void add_to_heap(chunk_place_list *heap, const struct chunk_place *place)
{
    size_t hole = vector_push(heap, *place);

    for (; hole && is_before(place, &heap->items[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap->items[hole] = heap->items[(hole - 1) / 2];
    heap->items[hole] = *place;
}

static void drop_earliest(chunk_place_list *heap)
{
    struct chunk_place last = heap->items[--heap->count];
    size_t hole = 0;

    for (size_t child = 1; child < heap->count; hole = child, child = 2 * child + 1) {
        child += child + 1 < heap->count && is_before(&heap->items[child + 1], &heap->items[child]);
        if (is_before(&last, &heap->items[child]))
            break;
        heap->items[hole] = heap->items[child];
    }
    heap->items[hole] = last;
}

static bool may_come_next(const struct index_page *page, const chunk_place_list *heap)
{
    return !heap->count ||
           is_before(&(struct chunk_place){page->offset, {.start = page->start}}, heap->items);
}

bool schedule_next(struct schedule *schedule, struct chunk_place *place)
{
    for (; schedule->next_page < schedule->index->pages.count; schedule->next_page++) {
        const struct index_page *page = &schedule->index->pages.items[schedule->next_page];
        if (!may_come_next(page, &schedule->heap))
            break;

        index_read_page(schedule->descriptor, page, &schedule->page);
        vector_each(each, &schedule->page)
            add_to_heap(&schedule->heap, each);
    }
    if (!schedule->heap.count)
        return false;

    *place = schedule->heap.items[0];
    drop_earliest(&schedule->heap);
    return true;
}

void schedule_free(struct schedule *schedule)
{
    vector_free(&schedule->page);
    vector_free(&schedule->heap);
}
