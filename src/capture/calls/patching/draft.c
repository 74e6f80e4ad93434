#include "capture/calls/patching/draft.h"

#include "capture/calls/patching/code_pages.h"

#include <unistd.h>

/* Some of a binary's data lies beyond its code, and moved instructions have to reach that too. */
#define SHARE_OF_REACH 2

#define TRAMPOLINES_OFFSET 128
_Static_assert(sizeof(struct area_header) <= TRAMPOLINES_OFFSET, "the header comes first");

static bool is_as_in_file(struct code_pages *pages, const struct placed_plan *placed,
                          const struct planned_function *function)
{
    const struct patch_plan *plan = &placed->binary->plan;
    size_t jump_size = placed->binary->map.machine->jump_size;

    for (uint32_t i = 0; i < function->window_count; i++) {
        const struct patch_window *window = &plan->windows.items[function->first_window + i];
        const struct operation *last =
            &plan->sites.items[window->first + window->count - 1].operation;
        uint32_t start = plan->sites.items[window->first].operation.address;
        uint32_t places[] = {start, window->island};
        size_t sizes[] = {MAX(last->address + last->size - start, window->island ? 0 : jump_size),
                          jump_size};

        for (size_t k = 0; k < COUNT_OF(places) && places[k]; k++) {
            if (!code_pages_hold(pages, placed->bias + places[k],
                                 image_code_at(placed->binary->image, places[k]).next, sizes[k]))
                return false;
        }
    }
    return true;
}

static int compare_patches(const void *left, const void *right)
{
    return COMPARE(((const struct code_patch *)left)->address,
                   ((const struct code_patch *)right)->address);
}

/* The code, and after it the list of patches. With no pages, it goes by the file alone. */
static struct trampolines write_area(const struct placed_plan *placed, uint64_t start,
                                     struct code_pages *pages, struct area_header *header)
{
    struct binary_plan *binary = placed->binary;
    struct trampolines trampolines = {
        &binary->map, placed->bias, start + offsetof(struct area_header, event_hook),
        start + offsetof(struct area_header, tap_hook), .assembly.start = start};
    byte_buffer *contents = &trampolines.assembly.code;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

    vector_reach(contents, TRAMPOLINES_OFFSET - 1);
    vector_each(function, &binary->plan.functions) {
        if (function->window_count && pages && !is_as_in_file(pages, placed, function))
            function->obstacle = OBSTACLE_CHANGED;
        else if (function->window_count)
            trampolines_add(&trampolines, &binary->plan, function);
    }

    vector_sort(&trampolines.patches, compare_patches);
    header->patches = contents->count;
    header->patch_count = trampolines.patches.count;
    buffer_put(contents, trampolines.patches.items,
               trampolines.patches.count * sizeof(*trampolines.patches.items));
    header->size = (contents->count + page - 1) / page * page;
    return trampolines;
}

static uint64_t size_of_area(const struct placed_plan *placed)
{
    struct binary_plan *binary = placed->binary;

    if (!binary->area_size) {
        struct area_header header;
        struct trampolines trial = write_area(placed, placed->code.start, NULL, &header);
        trampolines_free(&trial);
        binary->area_size = header.size;
    }
    return binary->area_size;
}

bool area_draft_write(struct area_draft *draft, const struct placed_plan *placed,
                      struct memory_map *map, int memory, struct error *error)
{
    struct code_pages pages = {memory};
    uint64_t reach = placed->binary->map.machine->reach;
    uint64_t size = size_of_area(placed);
    uint64_t start = memory_map_find_room(map, &placed->code, size, reach / SHARE_OF_REACH);

    start = start ? start : memory_map_find_room(map, &placed->code, size, reach);
    *draft = (struct area_draft){
        *placed, {start, {.code = placed->code.start, .inode = placed->code.inode}}};
    draft->trampolines = write_area(placed, start, &pages, &draft->area.header);
    code_pages_free(&pages);
    if (!start || draft->trampolines.assembly.is_out_of_reach)
        return error_set(error, ERROR_LIMIT, "there is no free memory within a jump's reach of %s",
                         placed->binary->image->path);

    memory_map_add(map, start, size);
    return true;
}

bool area_draft_fits(const struct area_draft *draft, const struct placed_plan *placed,
                     const struct memory_map *map)
{
    const struct area *area = &draft->area;

    vector_each(range, &map->ranges) {
        if (range->start < area->start + area->header.size && area->start < range->end)
            return false;
    }
    return draft->placed.binary == placed->binary && draft->placed.bias == placed->bias &&
           draft->placed.code.start == placed->code.start;
}

void area_draft_free(struct area_draft *draft)
{
    trampolines_free(&draft->trampolines);
}
