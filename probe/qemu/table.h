/* Writes the region's table. One thread at a time. */
#ifndef SONDE_QEMU_TABLE_H
#define SONDE_QEMU_TABLE_H

#include "../core/qemu_region.h"
#include "interface.h"

/*
 * Describes a block, and in user mode the file that it came from. Returns its instructions as the
 * table has them, or null if that is full.
 */
const uint8_t *table_add(struct qemu_region *region, const struct block *block);

#endif
