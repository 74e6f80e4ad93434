/* A hash table from 64-bit keys to non-zero 64-bit values. All zero is an empty one. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/vector.h"

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    uint64_t value;
};

struct map {
    struct map_slot *slots;
    size_t mask;
    size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 36) & map->mask;
}

/* Returns 0 if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    if (!map->slots)
        return 0;

    size_t index = map_home(map, key);
    while (map->slots[index].key != key && map->slots[index].value)
        index = (index + 1) & map->mask;
    return map->slots[index].value;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

/* `slot` is a pointer to each entry in turn, in no order. */
#define map_each(slot, map) \
    for (const struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))

/* The entry after a slot, or the first after null. Null at the end. */
const struct map_slot *map_next(const struct map *map, const struct map_slot *slot);

/* For a map from keys to 1 + an index in a vector: that index, pushing the item if the key is new.
 */
#define map_index(map, key, vector, ...)                    \
    ({                                                      \
        uint64_t sought = (key);                            \
        size_t ordinal = map_get(map, sought);              \
        if (!ordinal) {                                     \
            ordinal = 1 + vector_push(vector, __VA_ARGS__); \
            map_put(map, sought, ordinal);                  \
        }                                                   \
        ordinal - 1;                                        \
    })

void map_put(struct map *map, uint64_t key, uint64_t value);

/* For a map of counts. */
void map_add(struct map *map, uint64_t key, uint64_t amount);

void map_remove(struct map *map, uint64_t key);

/* Removes the entries whose value is a key of `values`. */
void map_remove_values(struct map *map, const struct map *values);

void map_free(struct map *map);

/* For a map of pointers that it owns: frees them too. */
void map_free_with_values(struct map *map);

/* A key for a text, which may be null. Pass an earlier key, or any number, to combine with. */
uint64_t map_key_of_text(uint64_t seed, const char *text);

#endif
