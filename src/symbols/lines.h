/* Source files and lines, from DWARF. A compilation unit is read when it is first asked about. */
#ifndef SYMBOLS_LINES_H
#define SYMBOLS_LINES_H

#include <libelf.h>
#include <stdint.h>

struct source_place {
    char *file; /* the caller frees it; null if unknown */
    uint32_t line;
};

struct lines;

/* Returns null if the file has no debug information. */
struct lines *lines_open(Elf *elf);

/* Where the function that starts at this address is defined. */
struct source_place lines_of_function(struct lines *lines, uint64_t address);

void lines_close(struct lines *lines);

#endif
