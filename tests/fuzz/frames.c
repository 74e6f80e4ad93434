/* Call frame information, as it is turned into rows for the kernel. */
#include "fuzz.h"
#include "symbols/unwind_table.h"

#define SECTION_ADDRESS 0x2000

void fuzz_unwind_table(struct bytes input)
{
    const struct unwind_machine *machines[] = {&unwind_x86_64, &unwind_aarch64};

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        AUTO_FREE unwind_table rows = unwind_table_parse(input, SECTION_ADDRESS, machines[i]);

        assert(rows.count && rows.items[0].address == 0);
        for (size_t k = 1; k < rows.count; k++)
            assert(rows.items[k - 1].address < rows.items[k].address);
    }
}
