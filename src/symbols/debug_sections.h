/*
 * Distributions compress their debug files, and libdw inflates every section with zlib before it
 * answers anything: for the C library, that takes longer than most reports do. This is an ELF file
 * in memory with only the sections that source lines need, inflated by libdeflate.
 */
#ifndef SYMBOLS_DEBUG_SECTIONS_H
#define SYMBOLS_DEBUG_SECTIONS_H

#include <libelf.h>

struct inflated {
    Elf *elf; /* null if there is nothing to gain, or anything is unusual: then use the original */
    char *memory;
};

struct inflated inflated_open(Elf *original);
void inflated_close(struct inflated *inflated);

#endif
