/* A stable merge sort that takes linear time on items which are in order but for a few places. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/memory.h"

#include <string.h>

typedef int sort_comparison(const void *left, const void *right);

/* Merges the ordered runs on either side of `middle`, and moves only the items that overlap. */
static ALWAYS_INLINE void sort_merge(const char *start, char *middle, const char *end, char *spare,
                                     size_t size, sort_comparison *compare)
{
    char *to = middle;
    while (to > start && compare(to - size, middle) > 0)
        to -= size;
    if (to == middle)
        return;

    const char *left = memcpy(spare, to, (size_t)(middle - to));
    const char *left_end = left + (middle - to);
    for (const char *right = middle; left < left_end; to += size) {
        bool takes_right = right < end && compare(left, right) > 0;
        memcpy(to, takes_right ? right : left, size);
        right += takes_right ? size : 0;
        left += takes_right ? 0 : size;
    }
}

/* Takes the arguments of qsort(). It is inline so that the comparison can be too. */
static ALWAYS_INLINE void sort_runs(void *items, size_t count, size_t size,
                                    sort_comparison *compare)
{
    char *first = items;
    char *spare = memory_resize(NULL, count, size);

    for (size_t width = 1; width < count; width *= 2) {
        for (size_t middle = width; middle < count; middle += 2 * width)
            sort_merge(first + (middle - width) * size, first + middle * size,
                       first + MIN(middle + width, count) * size, spare, size, compare);
    }
    free(spare);
}

#endif
