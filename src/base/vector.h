/* A growable array of any type. All zero is an empty one. Growing it moves its items. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef VECTOR(char *) text_list;
typedef VECTOR(uint32_t) id_list;

static inline void *vector_grown(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (LIKELY(needed <= *capacity && items))
        return items;

    *capacity = MAX(needed, *capacity * 2);
    return memory_resize(items, *capacity, item_size);
}

/* Makes room for `extra` more items. */
#define vector_reserve(vector, extra)                                             \
    ((vector)->items = vector_grown((void *)(vector)->items, &(vector)->capacity, \
                                    (vector)->count + (extra), sizeof(*(vector)->items)))

#define vector_push(vector, ...) \
    (vector_reserve(vector, 1), (vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

/* Returns the address of an item, first growing the vector with zeroed items to reach it. */
#define vector_reach(vector, index)                                                         \
    ({                                                                                      \
        size_t reached = (index);                                                           \
        if (reached >= (vector)->count) {                                                   \
            size_t added = reached + 1 - (vector)->count;                                   \
            vector_reserve(vector, added);                                                  \
            memset((vector)->items + (vector)->count, 0, added * sizeof(*(vector)->items)); \
            (vector)->count = reached + 1;                                                  \
        }                                                                                   \
        &(vector)->items[reached];                                                          \
    })

#define vector_insert(vector, index, ...)                                  \
    do {                                                                   \
        vector_reserve(vector, 1);                                         \
        memmove((vector)->items + (index) + 1, (vector)->items + (index),  \
                ((vector)->count++ - (index)) * sizeof(*(vector)->items)); \
        (vector)->items[index] = (__VA_ARGS__);                            \
    } while (0)

#define vector_remove(vector, index)                                  \
    memmove((vector)->items + (index), (vector)->items + (index) + 1, \
            (--(vector)->count - (index)) * sizeof(*(vector)->items))

/* Drops the first `number` items. */
#define vector_drop_leading(vector, number)                      \
    do {                                                         \
        size_t dropped = (number);                               \
        (vector)->count -= dropped;                              \
        if (dropped)                                             \
            memmove((vector)->items, (vector)->items + dropped,  \
                    (vector)->count * sizeof(*(vector)->items)); \
    } while (0)

#define vector_sort(vector, compare)                                                              \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare) \
                     : (void)0)

/* `item` is a pointer to each in turn. */
#define vector_each(item, vector)                              \
    for (__typeof__(*(vector)->items) *item = (vector)->items; \
         item && item < (vector)->items + (vector)->count; item++)

/* By bisection: how many of the first items meet a condition on `item` that the rest fail. */
#define vector_count_leading(item, vector, condition)                            \
    ({                                                                           \
        size_t leading = 0;                                                      \
        for (size_t limit = (vector)->count; leading < limit;) {                 \
            size_t middle = leading + (limit - leading) / 2;                     \
            const __typeof__(*(vector)->items) *item = &(vector)->items[middle]; \
            if (condition)                                                       \
                leading = middle + 1;                                            \
            else                                                                 \
                limit = middle;                                                  \
        }                                                                        \
        leading;                                                                 \
    })

#define vector_free(vector)                                 \
    (free((void *)(vector)->items), (vector)->items = NULL, \
     (vector)->count = (vector)->capacity = 0)

/* Frees the texts too. */
static inline void text_list_free(text_list *list)
{
    vector_each(text, list)
        free(*text);
    vector_free(list);
}

static inline bool text_list_has(const text_list *list, const char *text)
{
    vector_each(each, list) {
        if (strcmp(*each, text) == 0)
            return true;
    }
    return false;
}

static inline bool id_list_has(const id_list *list, uint32_t id)
{
    vector_each(each, list) {
        if (*each == id)
            return true;
    }
    return false;
}

#endif
