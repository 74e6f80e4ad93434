/* For whatever rewrites a DETAIL_WAIT, which has ids of functions and of a track among its values.
 */
#ifndef MODEL_WAIT_H
#define MODEL_WAIT_H

#include "model/event.h"

#include <string.h>

/* A copy to change, which has at least the values before the waker's stack. */
struct wait_copy {
    struct detail detail;
    uint64_t values[DETAIL_MOST_VALUES];
};

/* The original may be null. It must outlive the copy, which shares its text. */
static inline void wait_copy(struct wait_copy *copy, const struct detail *original)
{
    size_t count = original ? original->value_count : 0;

    memset(copy->values, 0, WAIT_WAKER_STACK * sizeof(*copy->values));
    if (count)
        memcpy(copy->values, original->values, count * sizeof(*copy->values));
    copy->detail = (struct detail){DETAIL_WAIT, copy->values,
                                   count > WAIT_WAKER_STACK ? count : WAIT_WAKER_STACK,
                                   original ? original->text : NULL};
}

/* The event's DETAIL_WAIT, or null. */
static inline const struct detail *wait_of(const struct batch *batch, const struct event *event)
{
    return detail_as(event_detail(batch, event), DETAIL_WAIT);
}

#endif
