/*
 * Snapshots of a ring may hold some of the same bytes. Their positions are only places in the ring,
 * and do not count its laps, so it is the contents that tell.
 */
#ifndef DECODE_PT_FORMATS_OVERLAP_H
#define DECODE_PT_FORMATS_OVERLAP_H

#include "base/bytes.h"

/*
 * How many bytes at the start of `later` repeat the end of `earlier`; 0 if none do. If positions
 * are to be believed, that is `expected`, give or take whole laps.
 */
size_t pt_overlap_find(struct bytes earlier, struct bytes later, uint64_t expected);

#endif
