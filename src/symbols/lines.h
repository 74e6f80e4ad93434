/* Source files and lines, from DWARF. A compilation unit is read when it is first asked about. */
#ifndef SYMBOLS_LINES_H
#define SYMBOLS_LINES_H

#include "base/vector.h"

#include <libelf.h>

/* The longest chain of inlined functions that is followed. */
#define MOST_INLINED 64

struct source_place {
    char *file; /* the caller frees it; null if unknown */
    uint32_t line;
};

/* It lasts as long as whatever gave it, and is that one's to free. */
struct inlined {
    const char *name;          /* mangled */
    struct source_place place; /* of its definition */
};

typedef VECTOR(const struct inlined *) inlined_list;

struct lines;

/* Returns null if the file has no debug information. */
struct lines *lines_open(Elf *elf);

/* Where the function that starts at this address is defined. */
struct source_place lines_of_function(struct lines *lines, uint64_t address);

/* The line that the instruction at this address was made from. */
struct source_place lines_at(struct lines *lines, uint64_t address);

/* Appends the functions that were inlined at an address, outermost first. */
void lines_inlined_at(struct lines *lines, uint64_t address, inlined_list *found);

/* Where a member lies in a structure. */
struct member_place {
    uint64_t offset;
    uint64_t size;
};

/* By the structure's tag, in any unit. Leaves `place` alone if it is not found. */
bool lines_find_member(struct lines *lines, const char *tag, const char *member,
                       struct member_place *place);

bool lines_cover(struct lines *lines, uint64_t address);

/* Whether DWARF in this file covers the address, and puts it in no inlined function. */
bool lines_rule_out_inlining(struct lines *lines, uint64_t address);

/* Frees a map to descriptions that were each allocated. */
struct map;
void inlined_map_free(struct map *descriptions);

void lines_close(struct lines *lines);

#endif
