#include "symbols/table.h"

#include "base/sort.h"

/* How far the last symbol reaches, when nothing says where it ends. */
#define LAST_SYMBOL_REACH 4096

static inline int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (!a->size != !b->size)
        return a->size ? -1 : 1;
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);

    int underscores = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
    return underscores ? underscores : strcmp(a->name, b->name);
}

static bool lies_within(const struct symbol *symbol, const struct symbol *before)
{
    bool is_open = !before->size && before->rank != RANK_BOUNDARY;

    return symbol->address == before->address ||
           (!symbol->size && is_open && symbol->rank == RANK_INNER_LABEL) ||
           (!symbol->size && symbol->address - before->address < before->size);
}

void symbol_table_finish(symbol_table *table)
{
    struct symbol *symbols = table->items;
    size_t distinct = 0;

    sort_runs(symbols, table->count, sizeof(*symbols), compare_symbols);
    for (size_t i = 0; i < table->count; i++) {
        if (!distinct || !lies_within(&symbols[i], &symbols[distinct - 1]))
            symbols[distinct++] = symbols[i];
    }

    table->count = 0;
    for (size_t i = 0; i < distinct; i++) {
        struct symbol symbol = symbols[i];
        if (!symbol.size) {
            symbol.size =
                i + 1 < distinct ? symbols[i + 1].address - symbol.address : LAST_SYMBOL_REACH;
            symbol.is_inferred = true;
        }
        if (symbol.rank != RANK_BOUNDARY)
            symbols[table->count++] = symbol;
    }
}

const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address)
{
    size_t low = vector_count_leading(each, table, each->address <= address);

    const struct symbol *symbol = low ? &table->items[low - 1] : NULL;
    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}
