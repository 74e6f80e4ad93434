#include "decode/pt/formats/overlap.h"

#include "base/memory.h"
#include "decode/pt/packet.h"

#include <string.h>

/* Every ring is a whole number of these. */
#define SMALLEST_RING 4096

/* Shorter runs are equal by chance. */
#define SHORTEST_OVERLAP 16

#define HASH_BASE UINT64_C(0x100000001b3)

static bool repeats(struct bytes earlier, struct bytes later, size_t size)
{
    return size && memcmp(earlier.end - size, later.next, size) == 0;
}

/*
 * A loop can fill any number of bytes with the same packets, so a match counts only if the
 * positions agree with it, or if it takes in a PSB, which has the time. Rolling hashes try every
 * size at once.
 */
size_t pt_overlap_find(struct bytes earlier, struct bytes later, uint64_t expected)
{
    const uint8_t *psb = pt_packet_find_psb(later);
    size_t past_psb = psb ? (size_t)(psb - later.next) + PT_PSB_SIZE + SHORTEST_OVERLAP : SIZE_MAX;
    size_t most = MIN(bytes_left(&earlier), bytes_left(&later));
    uint64_t end_hash = 0;
    uint64_t start_hash = 0;
    uint64_t power = 1;
    size_t agreeing = 0;
    size_t with_psb = 0;

    for (size_t size = 1; size <= most; size++, power *= HASH_BASE) {
        end_hash += *(earlier.end - size) * power;
        start_hash = start_hash * HASH_BASE + later.next[size - 1];
        if (end_hash != start_hash || (size < SHORTEST_OVERLAP && size != expected))
            continue;

        agreeing = (size - expected) % SMALLEST_RING == 0 ? size : agreeing;
        with_psb = size >= past_psb ? size : with_psb;
    }

    if (repeats(earlier, later, agreeing))
        return agreeing;
    return repeats(earlier, later, with_psb) ? with_psb : 0;
}
