/* A hash table from texts to 64-bit values. It keeps its own keys. All zero is an empty one. */
#ifndef BASE_STRING_MAP_H
#define BASE_STRING_MAP_H

#include "base/map.h"
#include "base/vector.h"

struct string_entry {
    char *key;
    uint64_t value;
    size_t next; /* 1 + the next entry with the same hash, or 0 */
};

struct string_map {
    struct map by_hash; /* to 1 + an entry */
    VECTOR(struct string_entry) entries;
};

/* The key's value, which starts as 0. The pointer is valid until another key is added. */
uint64_t *string_map_at(struct string_map *map, const char *key);

/* The same, for a key of several parts. They must not be able to run into each other. */
PRINTF_LIKE(2) uint64_t *string_map_at_format(struct string_map *map, const char *format, ...);

/* A number that stands for this text alone, for use in other keys. Null gets 0. */
uint32_t string_map_intern(struct string_map *map, const char *text);

/* Removes the entries whose value is 0 or a key of `values`. Not for a map that interns. */
void string_map_remove_values(struct string_map *map, const struct map *values);

void string_map_free(struct string_map *map);

#endif
