/*
 * The table of functions and lines that Go's runtime needs for itself, so that stripping leaves it
 * in place. This reads that of Go 1.18 and later; see pcHeader in Go's runtime/symtab.go.
 */
#ifndef SYMBOLS_GO_TABLE_H
#define SYMBOLS_GO_TABLE_H

#include "base/bytes.h"
#include "symbols/lines.h"
#include "symbols/table.h"

/* It points into the bytes that it was read from. All zero is an empty one. */
struct go_table {
    uint64_t count; /* of functions */
    uint64_t text;  /* the address that theirs are relative to; 0 if the table does not say */
    unsigned word_size;
    unsigned quantum; /* the unit of distances in code */
    bool is_before_1_20;

    /* Each runs on to the end of the table. */
    struct bytes names;
    struct bytes units;
    struct bytes files;
    struct bytes values;
    struct bytes functions;

    struct bytes data; /* go:func.*, with the trees of inlined calls; parsing leaves it empty */
};

/* Returns false, leaving it empty, unless the bytes start with such a table. */
bool go_table_parse(struct go_table *table, struct bytes bytes);

/* Where `text` lies in the table, for a file in which a relocation fills it in. */
uint64_t go_table_text_offset(const struct go_table *table);

void go_table_add_symbols(const struct go_table *table, symbol_table *symbols);

/* The line that the instruction at this address was made from. */
struct source_place go_table_place_at(const struct go_table *table, uint64_t address);

/*
 * Appends the functions that were inlined at an address, outermost first. `known` keeps their
 * descriptions, for inlined_map_free().
 */
void go_table_inlined_at(const struct go_table *table, uint64_t address, struct map *known,
                         inlined_list *found);

#endif
