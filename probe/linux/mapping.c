#include "mapping.h"

#include "system.h"

#define FEWEST_BLOCKS 4
#define MOST_EXTENTS 64

#ifndef MREMAP_MAYMOVE
#define MREMAP_MAYMOVE 1
#endif

/* Blocks that follow each other in memory, up to the next extent's first. */
struct extent {
    size_t first;
    char *memory;
};

static struct {
    struct sonde_probe *probe;
    struct sonde_pool_geometry blocks;
    size_t page_size;
    bool may_lock;

    struct extent extents[MOST_EXTENTS];
    volatile size_t extent_count;

    /*
     * One page of the file, which is never touched. Stretching it maps more of the file with no
     * descriptor or path, which the program may have closed, or lost the right to open.
     */
    char *volatile seed;
    size_t seed_offset;
    volatile bool is_moving;
    sonde_flag lock;
} mapping;

SONDE_LOCAL size_t offset_of_block(size_t index)
{
    return mapping.blocks.slots + (index << mapping.blocks.slot_shift);
}

SONDE_LOCAL size_t page_start(size_t offset)
{
    return offset & ~(mapping.page_size - 1);
}

/* A core dump would fault in every page of it. */
SONDE_LOCAL char *map_part(const struct sonde_mapping_plan *plan, size_t offset, size_t size)
{
    char *memory = system_map(size, plan->descriptor, offset);

    if (memory && !plan->is_filtered)
        system_call(SYS_madvise, (long)memory, (long)size, MADV_DONTDUMP, 0);
    return memory;
}

SONDE_LOCAL size_t first_block_count(const struct sonde_mapping_plan *plan, size_t usual)
{
    size_t affordable = plan->budget >> mapping.blocks.slot_shift;
    if (!usual || usual >= mapping.blocks.count)
        return mapping.blocks.count;

    if (affordable < FEWEST_BLOCKS)
        affordable = FEWEST_BLOCKS;
    return usual < affordable ? usual : affordable;
}

bool sonde_mapping_attach(struct sonde_probe *probe, const struct sonde_port *port,
                          const struct sonde_mapping_plan *plan)
{
    struct sonde_geometry geometry;

    sonde_geometry_of(plan->file_size, &geometry);
    mapping.probe = probe;
    mapping.blocks = geometry.blocks;
    mapping.page_size = plan->page_size;
    mapping.may_lock = plan->may_lock;

    size_t count = first_block_count(plan, shared_load(&plan->header->usual_blocks));
    size_t size = offset_of_block(count);
    char *memory = map_part(plan, 0, size);
    if (!memory) {
        flag_add((sonde_flag *)&plan->header->absentees, 1);
        return false;
    }

    if (!sonde_probe_attach(mapping.probe, memory, plan->file_size, port)) {
        system_unmap(memory, size);
        return false;
    }

    mapping.probe->blocks.count = count;
    mapping.extents[0].memory = mapping.probe->blocks.slots;
    mapping.extent_count = 1;
    if (count < mapping.blocks.count && size >= plan->page_size) {
        mapping.seed_offset = page_start(size) - plan->page_size;
        mapping.seed = map_part(plan, mapping.seed_offset, plan->page_size);
    }
    return true;
}

void *sonde_mapping_block_at(size_t index)
{
    const struct extent *extent =
        &mapping.extents[__atomic_load_n(&mapping.extent_count, __ATOMIC_ACQUIRE) - 1];

    while (extent->first > index)
        extent--;
    return extent->memory + ((index - extent->first) << mapping.blocks.slot_shift);
}

enum sonde_room sonde_mapping_room(void)
{
    const volatile uint64_t *states = mapping.probe->blocks.states;
    size_t reach = mapping.probe->blocks.count;
    size_t held = 0;
    if (reach >= mapping.blocks.count || shared_load(&states[reach]) == SONDE_SLOT_ABSENT)
        return SONDE_ROOM_ENOUGH;

    for (size_t index = 0; index < reach; index++)
        held += shared_load(&states[index]) == SONDE_SLOT_OPEN;
    return held == reach       ? SONDE_ROOM_NONE
           : 2 * held >= reach ? SONDE_ROOM_CRAMPED
                               : SONDE_ROOM_ENOUGH;
}

bool sonde_mapping_lock(void)
{
    return flag_swap(&mapping.lock, 0, 1);
}

void sonde_mapping_unlock(void)
{
    __atomic_store_n(&mapping.lock, 0, __ATOMIC_RELEASE);
}

bool sonde_mapping_may_grow(void)
{
    return mapping.seed && mapping.extent_count < MOST_EXTENTS;
}

void sonde_mapping_grow(void)
{
    size_t first = mapping.probe->blocks.count;
    size_t end = 2 * first < mapping.blocks.count ? 2 * first : mapping.blocks.count;
    size_t page_size = mapping.page_size;
    if (first == end || !sonde_mapping_may_grow())
        return;

    /* What grows from a locked page is locked too. */
    if (mapping.may_lock)
        system_call(SYS_munlock, (long)mapping.seed, (long)page_size, 0, 0);

    /* Should another thread fork now, its child must not take the old address for the seed. */
    size_t size = offset_of_block(end) - mapping.seed_offset;
    char *seed = mapping.seed;
    mapping.is_moving = true;
    seed = system_address(
        system_call(SYS_mremap, (long)seed, (long)page_size, (long)size, MREMAP_MAYMOVE));
    mapping.seed = seed;
    mapping.is_moving = false;
    if (!seed)
        return;

    size_t start = offset_of_block(first) - mapping.seed_offset;
    if (page_start(start) > page_size)
        system_unmap(seed + page_size, page_start(start) - page_size);

    mapping.extents[mapping.extent_count].first = first;
    mapping.extents[mapping.extent_count].memory = seed + start;
    __atomic_store_n(&mapping.extent_count, mapping.extent_count + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&mapping.probe->blocks.count, end, __ATOMIC_RELEASE);
}

void sonde_mapping_after_fork(void)
{
    if (mapping.is_moving)
        mapping.seed = NULL;
    mapping.lock = 0;
}
