#include "sources/calls/region.h"

#include "base/files.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Address space, not memory: a block for each of 16,000 threads that are alive at once. */
#define LARGEST_REGION GIBIBYTE
#define FEWEST_BLOCKS 4

/* Limits on file size and address space apply to the traced program too. */
static size_t permitted_size(void)
{
    struct rlimit limit;
    uint64_t size = LARGEST_REGION;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        size = MIN(size, limit.rlim_cur);
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        size = MIN(size, limit.rlim_cur / 8);
    return (size_t)MAX(size, SONDE_REGION_MIN_SIZE);
}

/* A nameless file leaves nothing behind however we die, but only our own user can reach it. */
static bool create_file(struct region *region, const struct region_plan *plan)
{
    if (plan->account) {
        region->name = text_format("%s/sonde-XXXXXX", plan->directory);
        region->descriptor = mkostemp(region->name, O_CLOEXEC);
        region->owns_name = region->descriptor >= 0;
        return region->owns_name &&
               fchown(region->descriptor, plan->account->user, plan->account->group) == 0;
    }

    region->descriptor = file_open_nameless(plan->directory);
    region->name = text_format("/proc/%d/fd/%d", getpid(), region->descriptor);
    return region->descriptor >= 0;
}

/* Touching a page that a full file system cannot supply would kill the program with SIGBUS. */
static bool reserve_blocks(const struct region *region, size_t count)
{
    const struct sonde_pool_geometry *blocks = &region->geometry.blocks;
    size_t start =
        region->open_blocks ? blocks->slots + (region->open_blocks << blocks->slot_shift) : 0;
    size_t end = blocks->slots + (count << blocks->slot_shift);

    errno = posix_fallocate(region->descriptor, (off_t)start, (off_t)(end - start));
    return errno == 0;
}

bool region_grow(struct region *region, size_t count)
{
    const struct sonde_pool_geometry *blocks = &region->geometry.blocks;
    size_t possible = MIN(count, blocks->count);

    while (possible > region->open_blocks && !reserve_blocks(region, possible))
        possible = region->open_blocks + (possible - region->open_blocks) / 2;

    for (; region->open_blocks < possible; region->open_blocks++)
        region_store(region_state(region, blocks, region->open_blocks), SONDE_SLOT_FREE);
    return region->open_blocks >= count;
}

static void write_header(struct region *region, const struct region_plan *plan)
{
    const struct sonde_pool_geometry *notices = &region->geometry.notices;
    struct sonde_region *header = region->header;

    for (size_t i = 0; i < notices->count; i++)
        *region_state(region, notices, i) = SONDE_SLOT_FREE;
    header->version = SONDE_REGION_VERSION;
    header->size = region->size;
    header->clock = plan->clock;
    header->when_full = plan->when_full;
    header->switches = plan->is_paused;
    region->lifeline = lifeline_hold((uint32_t *)&header->recorder_lock[0]);
    region_store(&header->magic, SONDE_REGION_MAGIC);
}

bool region_create(struct region *region, const struct region_plan *plan, struct error *error)
{
    *region = (struct region){.size = permitted_size(), .descriptor = -1};
    sonde_geometry_of(region->size, &region->geometry);

    void *memory = MAP_FAILED;
    if (create_file(region, plan) && ftruncate(region->descriptor, (off_t)region->size) == 0 &&
        reserve_blocks(region, FEWEST_BLOCKS))
        memory =
            mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED, region->descriptor, 0);
    if (memory == MAP_FAILED) {
        error_set_system(error, "cannot make the probes' buffer in %s", plan->directory);
        return error_advise(error, "free some space there or enlarge it (docker run --shm-size), "
                                   "or choose another folder with --buffer-dir");
    }

    region->header = memory;
    region_grow(region,
                MAX(plan->buffer_size >> region->geometry.blocks.slot_shift, FEWEST_BLOCKS));
    write_header(region, plan);
    return true;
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
        lifeline_release(region->lifeline);
        munmap(region->header, region->size);
    }
    if (region->owns_name)
        unlink(region->name);
    if (region->descriptor >= 0)
        close(region->descriptor);
    free(region->name);
}
