/* Call frame information, as it is turned into rows for the kernel; and code, for its frames. */
#include "fuzz.h"
#include "symbols/prologue/prologue.h"
#include "symbols/unwind_table.h"

#define SECTION_ADDRESS 0x2000
#define STACK_ADDRESS 0x100000
#define LONGEST_FUNCTION 256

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

static struct bytes fetch_code(void *context, uint64_t address)
{
    struct bytes code = *(struct bytes *)context;

    bytes_take(&code, address - SECTION_ADDRESS);
    return code.failed ? (struct bytes){0} : code;
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = address;
    return true;
}

static bool read_special(void *context, unsigned number, uint64_t *value)
{
    return read_word(context, number, value);
}

void fuzz_prologue(struct bytes input)
{
    const struct unwind_machine *machines[] = {&unwind_thumb, &unwind_aarch64, &unwind_riscv32,
                                               &unwind_riscv64};
    size_t size = MIN(bytes_left(&input), LONGEST_FUNCTION);

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        struct prologue_reader reader = {{fetch_code, &input}, read_special};

        for (size_t offset = 0; offset < size; offset += 2) {
            struct unwind_frame frame = {machines[i], .pc = SECTION_ADDRESS + offset,
                                         .is_return = offset % 3 == 1, .read = read_word};
            frame.registers[machines[i]->stack_pointer] = STACK_ADDRESS;
            prologue_follows_call(&reader, machines[i], frame.pc);
            prologue_step(&reader, SECTION_ADDRESS, size, &frame);
            assert(frame.registers[machines[i]->stack_pointer] >= STACK_ADDRESS);
        }
        prologue_reader_free(&reader);
    }
}
