#include "decode/perf/order.h"

#include "base/sort.h"

/* In the store, before a record's body. It is small, as a round should fit a processor's cache. */
struct held_header {
    const struct perf_event_attr *attributes;
    uint32_t type;
    uint16_t misc;
    uint16_t size;
};

static void hold(byte_buffer *store, const struct perf_record *record)
{
    size_t size = bytes_left(&record->body);
    struct held_header header = {record->attributes, record->type, record->misc, (uint16_t)size};

    vector_reserve(store, sizeof(header) + size);
    memcpy(store->items + store->count, &header, sizeof(header));
    memcpy(store->items + store->count + sizeof(header), record->body.next, size);
    store->count += sizeof(header) + size;
}

static void fetch(const byte_buffer *store, size_t place, struct perf_record *record)
{
    struct held_header header;

    memcpy(&header, store->items + place, sizeof(header));
    *record = (struct perf_record){header.type, header.misc, .attributes = header.attributes};
    record->body.next = store->items + place + sizeof(header);
    record->body.end = record->body.next + header.size;
}

/* Moves what is still held to the other buffer, once that is cheap beside what was taken. */
static void reclaim(struct perf_order *order)
{
    size_t kept = order->held.count - order->taken;
    if (!order->taken || kept > 2 * order->taken)
        return;

    order->spare.count = 0;
    for (size_t i = 0; i < kept; i++) {
        struct perf_held held = order->held.items[order->taken + i];
        struct perf_record record;
        fetch(&order->store, held.place, &record);
        order->held.items[i] = (struct perf_held){held.time, order->spare.count};
        hold(&order->spare, &record);
    }

    byte_buffer emptied = order->store;
    order->store = order->spare;
    order->spare = emptied;
    order->held.count = kept;
    order->taken = 0;
}

void perf_order_add(struct perf_order *order, const struct perf_record *record)
{
    uint64_t time = perf_record_time(record);

    /* perf gives some of the records that it makes up a time of all ones. */
    time = time == UINT64_MAX ? 0 : time;
    reclaim(order);
    order->is_unsorted = order->is_unsorted || time < order->latest;
    order->latest = MAX(order->latest, time);
    vector_push(&order->held, (struct perf_held){time, order->store.count});
    hold(&order->store, record);
}

static int compare_held(const void *left, const void *right)
{
    return COMPARE(((const struct perf_held *)left)->time, ((const struct perf_held *)right)->time);
}

bool perf_order_next(struct perf_order *order, uint64_t limit, struct perf_record *record)
{
    if (order->taken == order->held.count)
        return false;

    struct perf_held *first = &order->held.items[order->taken];
    if (order->is_unsorted)
        sort_runs(first, order->held.count - order->taken, sizeof(*first), compare_held);
    order->is_unsorted = false;
    if (first->time > limit)
        return false;

    fetch(&order->store, first->place, record);
    order->taken++;
    return true;
}

void perf_order_free(struct perf_order *order)
{
    vector_free(&order->held);
    vector_free(&order->store);
    vector_free(&order->spare);
}
