#include "base/string_map.h"

#include <assert.h>
#include <stdarg.h>

static size_t reach(struct string_map *map, const char *key)
{
    uint64_t hash = map_key_of_text(0, key);
    size_t first = map_get(&map->by_hash, hash);

    assert(!first || map->entries.items);
    for (size_t entry = first; entry; entry = map->entries.items[entry - 1].next) {
        if (strcmp(map->entries.items[entry - 1].key, key) == 0)
            return entry - 1;
    }

    size_t index = vector_push(&map->entries, (struct string_entry){text_copy(key), 0, first});
    map_put(&map->by_hash, hash, 1 + index);
    return index;
}

uint64_t *string_map_at(struct string_map *map, const char *key)
{
    size_t index = reach(map, key);
    return &map->entries.items[index].value;
}

uint64_t *string_map_at_format(struct string_map *map, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *key = text_format_list(format, arguments);
    va_end(arguments);

    return string_map_at(map, key);
}

uint32_t string_map_intern(struct string_map *map, const char *text)
{
    return text ? 1 + (uint32_t)reach(map, text) : 0;
}

void string_map_remove_values(struct string_map *map, const struct map *values)
{
    struct string_map kept = {0};
    if (!values->count)
        return;

    vector_each(entry, &map->entries) {
        if (entry->value && !map_get(values, entry->value))
            *string_map_at(&kept, entry->key) = entry->value;
    }
    string_map_free(map);
    *map = kept;
}

void string_map_free(struct string_map *map)
{
    vector_each(entry, &map->entries)
        free(entry->key);
    vector_free(&map->entries);
    map_free(&map->by_hash);
}
