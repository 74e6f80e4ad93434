#include "capture/calls/patching/memory_map.h"

#include "base/units.h"
#include "capture/procfs.h"
#include "os/text_file.h"

#include <unistd.h>

/* Below this, a null pointer with an offset should go on faulting. */
#define LOWEST_ADDRESS MEBIBYTE

static char *after_field(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void read_ranges(struct memory_map *map, pid_t thread)
{
    text_replace(&map->text, procfs_read(IGNORED_ERROR, "/proc/%d/maps", thread));
    for (char *cursor = map->text, *line; cursor && (line = text_next_line(&cursor));) {
        struct mapped_range range = {strtoull(line, &line, 16)};
        if (*line != '-')
            continue;

        range.end = strtoull(line + 1, NULL, 16);
        line = after_field(line);
        range.is_code = text_after(line, "r-xp") || text_after(line, "--xp");
        line = after_field(line);
        range.offset = strtoull(line, NULL, 16);
        line = after_field(after_field(line));
        range.inode = strtoull(line, NULL, 10);
        range.path = after_field(line);
        vector_push(&map->ranges, range);
    }
}

/* A main thread that has ended has no mappings, though the others run on. */
void memory_map_read(struct memory_map *map, pid_t pid)
{
    map->ranges.count = 0;
    read_ranges(map, pid);
    if (map->ranges.count)
        return;

    AUTO_FREE id_list threads = procfs_threads_of(pid);
    for (size_t i = 0; i < threads.count && !map->ranges.count; i++)
        read_ranges(map, (pid_t)threads.items[i]);
}

void memory_map_free(struct memory_map *map)
{
    vector_free(&map->ranges);
    text_replace(&map->text, NULL);
}

bool memory_map_is_binary(const struct mapped_range *range)
{
    return range->is_code && range->inode && *range->path == '/' &&
           !text_after(range->path, "/memfd:");
}

/*
 * The nearest place below is best. A heap grows upwards into the gap above it, and a stack
 * downwards, so a place above is as high as it can be, and none is just under the stack.
 */
uint64_t memory_map_find_room(const struct memory_map *map, const struct mapped_range *near,
                              uint64_t size, uint64_t reach)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t lowest = MAX(LOWEST_ADDRESS, near->end - MIN(near->end, reach));
    uint64_t highest = (near->start + reach) / page * page;
    uint64_t gap_start = 0;
    uint64_t best = 0;

    vector_each(range, &map->ranges) {
        uint64_t gap_end = MIN(range->start, highest);
        bool is_under_stack = gap_end == range->start && strcmp(range->path, "[stack]") == 0;

        if (gap_end >= MAX(gap_start, lowest) + size && !is_under_stack &&
            (!best || gap_end <= near->start))
            best = gap_end - size;
        gap_start = range->end;
    }
    return best;
}

void memory_map_add(struct memory_map *map, uint64_t start, uint64_t size)
{
    size_t place = vector_count_leading(range, &map->ranges, range->start < start);

    vector_insert(&map->ranges, place, (struct mapped_range){start, start + size, .path = ""});
}
