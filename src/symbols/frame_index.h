/* Where functions begin, by the index of call frame information, which stripping leaves in place.
 */
#ifndef SYMBOLS_FRAME_INDEX_H
#define SYMBOLS_FRAME_INDEX_H

#include "symbols/image.h"

/* The start of the function around an address; or the address, if .eh_frame does not say. */
uint64_t frame_index_function_start(struct image *image, uint64_t address);

#endif
