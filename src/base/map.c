#include "base/map.h"

#include "base/memory.h"

#define FIRST_SIZE 16

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
    size_t index = map_home(map, key);

    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & map->mask;
    return &map->slots[index];
}

const struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
    for (size_t i = slot ? (size_t)(slot - map->slots) + 1 : 0; map->slots && i <= map->mask; i++) {
        if (map->slots[i].value)
            return &map->slots[i];
    }
    return NULL;
}

static void grow(struct map *map)
{
    struct map old = *map;
    size_t size = old.slots ? (old.mask + 1) * 2 : FIRST_SIZE;

    map->slots = memory_zeroed(size, sizeof(*map->slots));
    map->mask = size - 1;
    map_each(slot, &old)
        *find_slot(map, slot->key) = *slot;
    free(old.slots);
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (!map->slots || map->count * 2 >= map->mask)
        grow(map);

    struct map_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void map_add(struct map *map, uint64_t key, uint64_t amount)
{
    uint64_t sum = map_get(map, key) + amount;

    if (sum)
        map_put(map, key, sum);
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;

    size_t hole = (size_t)(find_slot(map, key) - map->slots);
    map->slots[hole] = (struct map_slot){0};
    map->count--;

    /* Whatever was placed past the hole must still be found from its home. */
    for (size_t i = (hole + 1) & map->mask; map->slots[i].value; i = (i + 1) & map->mask) {
        struct map_slot moved = map->slots[i];
        map->slots[i] = (struct map_slot){0};
        *find_slot(map, moved.key) = moved;
    }
}

void map_remove_values(struct map *map, const struct map *values)
{
    AUTO_FREE VECTOR(uint64_t) keys = {0};

    map_each(slot, map) {
        if (map_get(values, slot->value))
            vector_push(&keys, slot->key);
    }
    vector_each(key, &keys)
        map_remove(map, *key);
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void map_free_with_values(struct map *map)
{
    map_each(slot, map)
        free((void *)(uintptr_t)slot->value);
    map_free(map);
}

uint64_t map_key_of_text(uint64_t seed, const char *text)
{
    /* FNV-1a, with the end of the text hashed too. */
    const uint64_t prime = UINT64_C(0x100000001b3);
    uint64_t hash = (seed ^ UINT64_C(0xcbf29ce484222325)) * prime;

    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * prime;
    return hash * prime;
}
