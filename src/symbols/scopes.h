/*
 * Which inlined calls hold an address, by DWARF. A unit's functions are indexed when it is first
 * asked about, and a function's inlined calls likewise, so that a recorder can ask at every sample.
 */
#ifndef SYMBOLS_SCOPES_H
#define SYMBOLS_SCOPES_H

#include "base/map.h"
#include "base/vector.h"

#include <elfutils/libdw.h>

typedef VECTOR(Dwarf_Die) die_list;

/* All zero is an empty one. The Dwarf must outlive it. */
struct scopes {
    struct map by_die; /* from a unit's or a function's to its struct scope_index */
};

/* The DW_TAG_subprogram that holds it, or null. It is valid until the next question. */
Dwarf_Die *scopes_function_at(struct scopes *scopes, Dwarf_Die *unit, uint64_t address);

/* Appends each DW_TAG_inlined_subroutine, outermost first. */
void scopes_inlined_at(struct scopes *scopes, Dwarf_Die *unit, uint64_t address, die_list *found);

void scopes_free(struct scopes *scopes);

#endif
