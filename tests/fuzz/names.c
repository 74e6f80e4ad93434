/* Tables of names, other than ELF's own and symbol lists. */
#include "base/map.h"
#include "fuzz.h"
#include "symbols/go_table.h"
#include "symbols/jit_code.h"

void fuzz_go_table(struct bytes input)
{
    AUTO_FREE symbol_table symbols = {0};
    AUTO_FREE inlined_list found = {0};
    struct map known = {0};
    struct go_table table;

    go_table_parse(&table, input);
    table.data = input;
    go_table_add_symbols(&table, &symbols);
    vector_each(symbol, &symbols) {
        assert(symbol->size && strlen(symbol->name));
        free(go_table_place_at(&table, symbol->address).file);
        free(go_table_place_at(&table, symbol->address + symbol->size - 1).file);

        found.count = 0;
        go_table_inlined_at(&table, symbol->address + symbol->size / 2, &known, &found);
        assert(found.count <= MOST_INLINED);
    }
    inlined_map_free(&known);
}

static void search_and_free(struct jit_code *code)
{
    vector_each(range, &code->ranges) {
        struct jit_name found = jit_code_find_late(code, range->end - 1, range->arrival.start / 2);
        assert(range->start < range->end && (!found.name || strlen(found.name)));
    }
    jit_code_free(code);
}

/* As a perf map, and as a jitdump. */
void fuzz_jit(struct bytes input)
{
    struct time_range written = {0, UINT64_MAX};
    struct jit_code map = {0};
    struct jit_code dump = {0};

    assert(jit_code_take_map(&map, input, written) <= bytes_left(&input));
    jit_code_take_dump(&dump, input, written, bytes_left(&input) % 2);
    search_and_free(&map);
    search_and_free(&dump);
}
