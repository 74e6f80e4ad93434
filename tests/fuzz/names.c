/* Tables of names, other than ELF's own and symbol lists. */
#include "fuzz.h"
#include "symbols/go_table.h"

void fuzz_go_table(struct bytes input)
{
    AUTO_FREE symbol_table symbols = {0};
    struct go_table table;

    go_table_parse(&table, input);
    go_table_add_symbols(&table, &symbols);
    vector_each(symbol, &symbols) {
        assert(symbol->size && strlen(symbol->name));
        free(go_table_place_at(&table, symbol->address).file);
        free(go_table_place_at(&table, symbol->address + symbol->size - 1).file);
    }
}
