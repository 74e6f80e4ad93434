/* Where a function that cannot be patched ends its calls, for breakpoints to be put there. */
#ifndef INSTRUMENT_PATCH_EXITS_H
#define INSTRUMENT_PATCH_EXITS_H

#include "instrument/patch/code_map.h"

/* Appends their addresses. It appends none unless it is sure of all, and of each being code. */
void exits_find(const struct code_map *map, uint32_t function, id_list *exits);

#endif
