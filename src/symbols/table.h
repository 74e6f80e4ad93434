/* Symbols by address, from an ELF file or a symbol list. */
#ifndef SYMBOLS_TABLE_H
#define SYMBOLS_TABLE_H

#include "base/vector.h"

/* Of several symbols at one address, the highest rank names it. */
enum symbol_rank {
    RANK_BOUNDARY,    /* not code: it only ends the label before it */
    RANK_INNER_LABEL, /* nothing calls it, so it names code only if no routine is open there */
    RANK_LOCAL_LABEL,
    RANK_GLOBAL_LABEL,
    RANK_LOCAL,
    RANK_WEAK,
    RANK_GLOBAL,
};

struct symbol {
    uint64_t address;
    uint64_t size;    /* 0 if unknown, until the table is finished */
    const char *name; /* mangled, and not the table's to free */
    enum symbol_rank rank;
    bool is_inferred; /* it had no type, or had no size and runs to the next symbol */
};

typedef VECTOR(struct symbol) symbol_table;

/* Sorts, picks among aliases, drops labels inside functions, and infers missing sizes. */
void symbol_table_finish(symbol_table *table);

/* The symbol that covers an address, or null. */
const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address);

#endif
