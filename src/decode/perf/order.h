/* Each processor has a ring of its own. This puts their records back in order of time. */
#ifndef DECODE_PERF_ORDER_H
#define DECODE_PERF_ORDER_H

#include "decode/perf/record.h"

struct perf_held {
    uint64_t time;
    size_t place; /* in `store` */
};

/* All zero is an empty one. */
struct perf_order {
    VECTOR(struct perf_held) held;
    size_t taken;
    bool is_unsorted;
    byte_buffer store;
    byte_buffer spare;
    uint64_t latest; /* of all the times that were added */
};

/* Copies the record, but for its offsets in a file. Records of one time keep their order. */
void perf_order_add(struct perf_order *order, const struct perf_record *record);

/* Takes the earliest, unless it is later than `limit`. It is valid until the next call of either.
 */
bool perf_order_next(struct perf_order *order, uint64_t limit, struct perf_record *record);

void perf_order_free(struct perf_order *order);

#endif
