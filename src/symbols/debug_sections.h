/*
 * Distributions compress their debug files, and libdw inflates every section with zlib before it
 * answers anything: for the C library, that takes longer than most reports do. This is an ELF file
 * in memory with only the sections that source lines need, inflated by libdeflate.
 */
#ifndef SYMBOLS_DEBUG_SECTIONS_H
#define SYMBOLS_DEBUG_SECTIONS_H

#include <libelf.h>

struct debug_sections {
    Elf *elf; /* null if there is nothing to gain, or anything is unusual: then use the original */
    char *memory;
};

struct debug_sections debug_sections_open(Elf *original);
void debug_sections_close(struct debug_sections *inflated);

#endif
