/* Counts samples by address, as fast as memory allows: an array for each region that has any. */
#ifndef SOURCES_SWO_TALLY_H
#define SOURCES_SWO_TALLY_H

#include "sources/swo/scanner.h"

/* All zero is an empty one. Empty it before it holds 2^32 samples. */
struct tally {
    uint64_t count;
    id_list used; /* the regions that have an array */
    uint32_t *regions[1U << (32 - SCANNER_REGION_BITS)];
};

/* Counts whole sample packets. Returns how many: fewer if they lie in too many regions. */
size_t tally_add(struct tally *tally, const uint8_t *packets, size_t count);

/* Calls `take` for each address that has samples, and forgets them. */
void tally_empty(struct tally *tally, void (*take)(void *context, uint32_t pc, uint32_t count),
                 void *context);

void tally_free(struct tally *tally);

#endif
