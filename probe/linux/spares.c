#include "spares.h"

#include "../core/thread.h"
#include "system.h"
#include "waiting.h"

#define LARGE_SPARE (SONDE_BORROWED_FRAMES * sizeof(struct sonde_frame))
#define SMALL_SPARES_AT_ONCE 16

_Static_assert(SONDE_FEW_BORROWED_FRAMES * sizeof(struct sonde_frame) <= SONDE_SMALL_SPARE,
               "small");
_Static_assert(SONDE_BORROWED_EVENTS * sizeof(struct sonde_deferred) <= LARGE_SPARE, "large");

struct spare {
    struct spare *next;
    size_t size;
    sonde_flag owner;
} __attribute__((aligned(64)));

/* The list only grows, so it can be walked with no lock. */
static sonde_flag first_spare;

SONDE_LOCAL void add_spares(size_t size, size_t count)
{
    size_t stride = sizeof(struct spare) + size;
    char *memory = system_map(count * stride, -1, 0);

    for (size_t i = 0; memory && i < count; i++) {
        struct spare *spare = (void *)(memory + i * stride);
        spare->size = size;
        do {
            spare->next = (struct spare *)first_spare;
        } while (!flag_swap(&first_spare, (uintptr_t)spare->next, (uintptr_t)spare));
    }
}

void sonde_spares_prepare(bool is_frugal)
{
    add_spares(SONDE_SMALL_SPARE, SMALL_SPARES_AT_ONCE);
    if (!is_frugal)
        add_spares(LARGE_SPARE, 1);
}

SONDE_LOCAL struct spare *all_spares(void)
{
    return (struct spare *)__atomic_load_n(&first_spare, __ATOMIC_ACQUIRE);
}

SONDE_LOCAL void *take_free_spare(size_t size, const void *owner)
{
    for (struct spare *spare = all_spares(); spare; spare = spare->next) {
        if (spare->size == size && !spare->owner && flag_swap(&spare->owner, 0, (uintptr_t)owner))
            return spare + 1;
    }
    return NULL;
}

void *sonde_spares_take(size_t size, const void *owner)
{
    bool is_small = size <= SONDE_SMALL_SPARE;
    size = is_small ? SONDE_SMALL_SPARE : LARGE_SPARE;

    void *memory = take_free_spare(size, owner);
    if (memory || !sonde_waiting_for_leave(SONDE_PATIENTLY))
        return memory;

    add_spares(size, is_small ? SMALL_SPARES_AT_ONCE : 1);
    return take_free_spare(size, owner);
}

void sonde_spares_return(const void *owner)
{
    for (struct spare *spare = all_spares(); spare; spare = spare->next) {
        if (spare->owner == (uintptr_t)owner)
            __atomic_store_n(&spare->owner, 0, __ATOMIC_RELEASE);
    }
}
