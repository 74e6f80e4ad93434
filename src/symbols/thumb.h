/* What can be read from the code of a Cortex-M image itself. */
#ifndef SYMBOLS_THUMB_H
#define SYMBOLS_THUMB_H

#include "base/map.h"
#include "symbols/image.h"

/* Whether an instruction that starts so has 32 bits. */
bool thumb_is_wide(uint64_t halfword);

/* Adds the targets of the BL instructions in some code. Data among it may add false ones. */
void thumb_find_calls(struct bytes code, uint64_t address, struct map *targets);

/* Whether an address in the function at `start` is the second half of a 32-bit instruction. */
bool thumb_is_inside_instruction(const struct image *image, uint64_t start, uint64_t address);

/* How many instructions an IT block is about to skip, by the status register xPSR. */
unsigned thumb_count_skipped(uint32_t status);

/* An exception's entry in the vector table. Returns false if there is no table, or no such entry.
 */
bool thumb_find_handler(const struct image *image, unsigned number, uint64_t *address);

#endif
