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

bool chunk_order_next(struct chunk_order *order, struct chunk_place *place)
{
    for (; order->next_page < order->index->pages.count; order->next_page++) {
        const struct index_page *page = &order->index->pages.items[order->next_page];
        if (!may_come_next(page, &order->heap))
            break;

        index_read_page(order->descriptor, page, &order->page);
        vector_each(each, &order->page)
            add_to_heap(&order->heap, each);
    }
    if (!order->heap.count)
        return false;

    *place = order->heap.items[0];
    drop_earliest(&order->heap);
    return true;
}

void chunk_order_free(struct chunk_order *order)
{
    vector_free(&order->page);
    vector_free(&order->heap);
}
