/* The ways into code that no branch instruction shows. Each of these adds targets to a map. */
#ifndef INSTRUMENT_PATCH_REFERENCES_H
#define INSTRUMENT_PATCH_REFERENCES_H

#include "instrument/patch/code_map.h"

/* An address that a piece with an indirect jump computes, so that a table may lie there. */
struct jump_table {
    uint32_t address;
    uint32_t piece; /* or NO_PIECE */
};

typedef VECTOR(struct jump_table) jump_table_list;

/* Where exceptions land in a piece, whose instructions these are. */
void references_add_landing_pads(struct code_map *map, const struct code_piece *piece,
                                 const operation_list *operations);

/* Labels that other modules or the loader may go by. */
void references_add_symbols(struct code_map *map);

/* Addresses in data: of functions, and in the tables of computed gotos and of fixed code. */
void references_add_pointers(struct code_map *map);

/* Tables of 32-bit distances from their own start, as position-independent code has. */
void references_add_tables(struct code_map *map, jump_table_list *tables);

#endif
