#include "rings.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#define NAP_NANOSECONDS 100000

void rings_wait(struct qemu_region *region, struct qemu_ring *ring)
{
    int saved = errno;

    while (!__atomic_load_n(&region->is_detached, __ATOMIC_ACQUIRE)) {
        ring->limit = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) + QEMU_RING_WORDS;
        if (ring->head < ring->limit)
            break;

        if (kill((pid_t)region->recorder, 0) != 0 && errno == ESRCH)
            __atomic_store_n(&region->is_detached, 1, __ATOMIC_RELEASE);
        nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
    }

    /* Nobody reads it any more, so it may go round for ever. */
    if (ring->head >= ring->limit)
        ring->limit = UINT64_MAX;
    errno = saved;
}

void rings_settle(struct qemu_region *region, unsigned processor, uint64_t *balance)
{
    uint64_t missing = -*balance;

    *balance = 0;
    if (missing)
        rings_put(region, processor, QEMU_WORD_CUT | (uint16_t)missing);
}
