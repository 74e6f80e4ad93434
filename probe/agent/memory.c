/* The recorder maps little, as a program may limit its own address space. More is mapped here. */
#include "agent.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define LARGEST_ERROR 4095
#define LARGEST_PAGE 65536
#define MOST_EXTENTS 32
#define STATES_AT_ONCE 64
#define MOST_SPARES 64
#define MOVES_IF_NEED_BE 1

struct sonde_agent_extras sonde_agent_extras;

/* Each has the blocks from the last one's count up to its own. */
static struct {
    char *slots;
    size_t count;
} extents[MOST_EXTENTS];

static sonde_flag extent_count;
static sonde_flag more_states[SONDE_AGENT_THREADS / STATES_AT_ONCE];
static sonde_flag spares[MOST_SPARES];
static sonde_flag borrowers[MOST_SPARES];

_Static_assert(SONDE_BORROWED_FRAMES * sizeof(struct sonde_frame) <= SONDE_AGENT_SPARE_SIZE &&
                   SONDE_BORROWED_EVENTS * sizeof(struct sonde_deferred) <= SONDE_AGENT_SPARE_SIZE,
               "a spare's size");
_Static_assert(MOST_EXTENTS + SONDE_AGENT_THREADS / STATES_AT_ONCE + MOST_SPARES <=
                   SONDE_AGENT_EXTRAS,
               "room for all extras");

static uintptr_t as_address(long result)
{
    return (unsigned long)result >= (unsigned long)-LARGEST_ERROR ? 0 : (uintptr_t)result;
}

static void note_extra(uintptr_t start, size_t size)
{
    size_t index = flag_add((sonde_flag *)&sonde_agent_extras.count, 1) - 1;

    sonde_agent_extras.all[index].start = start;
    sonde_agent_extras.all[index].size = size;
    if (sonde_agent_settings.is_sparing)
        agent_system_call(SYS_munlock, (long)start, (long)size, 0, 0, 0, 0);
}

/* Returns what `place` holds, which is 0 if there was no memory for it. */
static uintptr_t fill(sonde_flag *place, size_t size)
{
    if (*place)
        return *place;

    uintptr_t start =
        as_address(agent_system_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (start && flag_swap(place, 0, start))
        note_extra(start, size);
    else if (start)
        agent_system_call(SYS_munmap, (long)start, (long)size, 0, 0, 0, 0);
    return *place;
}

struct agent_thread *agent_memory_state(size_t index)
{
    uintptr_t first = sonde_agent_settings.threads;

    if (index >= sonde_agent_settings.thread_count) {
        index -= sonde_agent_settings.thread_count;
        first = fill(&more_states[index / STATES_AT_ONCE],
                     (size_t)STATES_AT_ONCE * SONDE_AGENT_THREAD_SIZE);
        index %= STATES_AT_ONCE;
    }
    return first ? (void *)(first + index * SONDE_AGENT_THREAD_SIZE) : NULL;
}

void *agent_memory_borrow(size_t size)
{
    uintptr_t thread = (uintptr_t)agent_threads_find();
    (void)size;

    if (!spares[0])
        flag_swap(&spares[0], 0, sonde_agent_settings.spare);
    for (size_t i = 0; thread && i < MOST_SPARES && fill(&spares[i], SONDE_AGENT_SPARE_SIZE); i++) {
        if (flag_swap(&borrowers[i], 0, thread))
            return (void *)spares[i];
    }
    return NULL;
}

void agent_memory_return(const struct agent_thread *thread)
{
    for (size_t i = 0; i < MOST_SPARES; i++) {
        if (borrowers[i] == (uintptr_t)thread)
            borrowers[i] = 0;
    }
}

void *agent_memory_block(size_t index)
{
    const struct sonde_pool *blocks = &sonde_agent_probe.blocks;
    size_t count = __atomic_load_n(&extent_count, __ATOMIC_ACQUIRE);

    for (size_t i = 0; i < count && index >= sonde_agent_settings.block_count; i++) {
        if (index < extents[i].count)
            return extents[i].slots + (index << blocks->slot_shift);
    }
    return sonde_pool_slot(blocks, index);
}

/* With no size of its own, a shared mapping is not moved but made a second time. */
static void add_extent(size_t count)
{
    struct sonde_probe *probe = &sonde_agent_probe;
    size_t offset = (size_t)(probe->blocks.slots - (char *)probe->region);
    size_t known =
        (offset + (probe->blocks.count << probe->blocks.slot_shift)) & -(size_t)LARGEST_PAGE;
    size_t size = offset + (count << probe->blocks.slot_shift);
    uintptr_t start = as_address(
        agent_system_call(SYS_mremap, (long)probe->region, 0, (long)size, MOVES_IF_NEED_BE, 0, 0));
    if (!start)
        return;

    agent_system_call(SYS_munmap, (long)start, (long)known, 0, 0, 0, 0);
    note_extra(start + known, size - known);
    extents[extent_count].slots = (char *)start + offset;
    extents[extent_count].count = count;
    __atomic_store_n(&extent_count, extent_count + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&probe->blocks.count, count, __ATOMIC_RELEASE);
}

bool agent_memory_find_room(void)
{
    struct sonde_pool *blocks = &sonde_agent_probe.blocks;
    struct sonde_geometry geometry;
    size_t reach = blocks->count;
    size_t held = 0;

    sonde_geometry_of(sonde_agent_settings.region_size, &geometry);
    if (!reach || reach >= geometry.blocks.count ||
        shared_load(&blocks->states[reach]) == SONDE_SLOT_ABSENT)
        return true;

    for (size_t i = 0; i < reach; i++) {
        uintptr_t state = shared_load(&blocks->states[i]);
        held += state == SONDE_SLOT_OPEN || state == SONDE_SLOT_CLAIMED;
    }

    size_t wanted =
        reach + reach / 2 < geometry.blocks.count ? reach + reach / 2 : geometry.blocks.count;
    if (2 * held >= reach && flag_swap(&sonde_agent_wiped.grower, 0, 1)) {
        if (blocks->count == reach && extent_count < MOST_EXTENTS)
            add_extent(wanted);
        __atomic_store_n(&sonde_agent_wiped.grower, 0, __ATOMIC_RELEASE);
    }
    return held < blocks->count;
}
