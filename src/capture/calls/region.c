#include "capture/calls/region.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FEWEST_BLOCKS 4
#define SHORT_QUEUE 8

/* Touching a page that a full file system cannot supply would kill the program with SIGBUS. */
static bool reserve_blocks(const struct region *region, size_t count)
{
    const struct sonde_pool_geometry *blocks = &region->geometry.blocks;
    size_t start =
        region->open_blocks ? blocks->slots + (region->open_blocks << blocks->slot_shift) : 0;
    size_t end = blocks->slots + (count << blocks->slot_shift);

    errno = posix_fallocate(region->file.descriptor, (off_t)(region->file.offset + start),
                            (off_t)(end - start));
    return errno == 0;
}

bool region_grow(struct region *region, size_t count)
{
    const struct sonde_pool_geometry *blocks = &region->geometry.blocks;
    size_t possible = MIN(count, blocks->count);

    while (possible > region->open_blocks && !reserve_blocks(region, possible)) {
        possible = region->open_blocks + (possible - region->open_blocks) / 2;
        region->lacks_space = true;
    }

    for (; region->open_blocks < possible; region->open_blocks++)
        region_store(region_state(region, blocks, region->open_blocks), SONDE_SLOT_FREE);
    return region->open_blocks >= count;
}

static void write_header(struct region *region, const struct region_plan *plan)
{
    const struct sonde_pool_geometry *notices = &region->geometry.notices;
    struct sonde_region *header = region->header;
    struct stat root;

    for (size_t i = 0; i < notices->count; i++)
        *region_state(region, notices, i) = SONDE_SLOT_FREE;
    header->version = SONDE_REGION_VERSION;
    header->size = region->size;
    header->clock = plan->clock;
    header->when_full = plan->when_full;
    header->switches = plan->is_paused;
    header->advice = SONDE_ADVICE_TRIALS;
    if (plan->is_adaptive) {
        *region_state(region, &region->geometry.blocks, 0) = SONDE_SLOT_CLAIMED;
        header->advice |= SONDE_ADVICE_ADAPTIVE;
    }
    header->root = stat("/", &root) == 0 ? SONDE_FILE_ID(root) : 0;
    region->liveness = liveness_hold((uint32_t *)&header->recorder_lock[0]);
    region_store(&header->magic, SONDE_REGION_MAGIC);
}

bool region_create(struct region *region, const struct region_plan *plan, struct error *error)
{
    *region = (struct region){0};
    if (!region_file_open(&region->file, &plan->place, error))
        return false;

    region->size = (size_t)region->file.size;
    region->skew = (size_t)(region->file.offset % (uint64_t)sysconf(_SC_PAGESIZE));
    sonde_geometry_of(region->size, &region->geometry);

    char *memory = MAP_FAILED;
    if (reserve_blocks(region, FEWEST_BLOCKS))
        memory = mmap(NULL, region->skew + region->size, PROT_READ | PROT_WRITE, MAP_SHARED,
                      region->file.descriptor, (off_t)(region->file.offset - region->skew));
    if (memory == MAP_FAILED)
        return region_file_fail(&plan->place, error);

    region->header = (void *)(memory + region->skew);

    size_t blocks = MAX(plan->buffer_size >> region->geometry.blocks.slot_shift, FEWEST_BLOCKS);
    region_grow(region, plan->has_short_queue ? MIN(blocks, SHORT_QUEUE) : blocks);
    region->usual_blocks = plan->has_short_queue && !region->lacks_space
                               ? MIN(blocks, region->geometry.blocks.count)
                               : region->open_blocks;
    write_header(region, plan);
    return true;
}

bool region_is_intact(const struct region *region, uint64_t switches)
{
    const struct sonde_region *header = region->header;

    return region_load(&header->magic) == SONDE_REGION_MAGIC &&
           region_load(&header->size) == region->size && !region_load(&header->closed) &&
           region_load(&header->switches) == switches &&
           !(region_load(&header->recorder_lock[0]) & SONDE_RECORDER_DIED);
}

void region_free_slot(struct region *region, const struct sonde_pool_geometry *pool, size_t index,
                      size_t used)
{
    memset(region_slot(region, pool, index), 0, used);
    region_store(region_state(region, pool, index), SONDE_SLOT_FREE);
}

void region_free(struct region *region)
{
    if (region->header) {
        region_store(&region->header->closed, true);
        liveness_release(region->liveness);
        munmap((char *)region->header - region->skew, region->skew + region->size);
    }
    region_file_close(&region->file);
}
