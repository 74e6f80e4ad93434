/* Writes the region's rings. Each is written only by its own processor's thread. */
#ifndef SONDE_QEMU_RINGS_H
#define SONDE_QEMU_RINGS_H

#include "../core/qemu_region.h"

/* Returns once the ring has room, or the recorder has gone. */
void rings_wait(struct qemu_region *region, struct qemu_ring *ring);

static inline void rings_put(struct qemu_region *region, unsigned processor, uint32_t word)
{
    struct qemu_ring *ring = &region->rings[processor];
    uint64_t head = ring->head;
    uint32_t *place = &region->words[processor][head % QEMU_RING_WORDS];

    *place = word;
#ifdef __x86_64__ /* the builtin would only share the line with the recorder, who last read it */
    __asm__("prefetchw 1024(%0)" : : "r"(place));
#endif

    /* Whoever sees the head sees the word, and the table's entry for it. */
    __atomic_store_n(&ring->head, head + 1, __ATOMIC_RELEASE);
    if (__builtin_expect(head + 1 >= ring->limit, 0))
        rings_wait(region, ring);
}

/* Says so, if the processor's last block was left early, and clears the balance. */
void rings_settle(struct qemu_region *region, unsigned processor, uint64_t *balance);

#endif
