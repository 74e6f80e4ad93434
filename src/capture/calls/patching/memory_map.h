/* What a process has mapped, as /proc lists it. */
#ifndef CAPTURE_CALLS_PATCHING_MEMORY_MAP_H
#define CAPTURE_CALLS_PATCHING_MEMORY_MAP_H

#include "base/vector.h"

#include <sys/types.h>

struct mapped_range {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    const char *path; /* empty if it has none */
    bool is_code;     /* private, executable and not writable */
};

struct memory_map {
    VECTOR(struct mapped_range) ranges;
    char *text;
};

/* Replaces what the map held. It is empty if the process has ended, or is not ours to see. */
void memory_map_read(struct memory_map *map, pid_t pid);
void memory_map_free(struct memory_map *map);

/* Whether it is the code of a binary, and not some that was made at run time. */
bool memory_map_is_binary(const struct mapped_range *range);

/* Where `size` bytes are free, with all of them within `reach` of all of a range; or 0. */
uint64_t memory_map_find_room(const struct memory_map *map, const struct mapped_range *near,
                              uint64_t size, uint64_t reach);

/* Notes a mapping that has just been made. */
void memory_map_add(struct memory_map *map, uint64_t start, uint64_t size);

#endif
