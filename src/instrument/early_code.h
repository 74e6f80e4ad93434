/*
 * The functions of a linked file that can run before its sleds are switched on: ifunc resolvers,
 * those in .preinit_array, an allocator that the loader would use, and all that they call directly.
 */
#ifndef INSTRUMENT_EARLY_CODE_H
#define INSTRUMENT_EARLY_CODE_H

#include "base/map.h"
#include "symbols/image.h"

/* Makes their addresses keys of the map. False if one has no symbol to say where it ends. */
bool early_code_find(const struct image *image, struct map *functions);

#endif
