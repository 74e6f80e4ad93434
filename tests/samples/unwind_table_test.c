/* The rows that the kernel unwinds by, against libdw, for all the code of this machine's libc. */
#include "symbols/unwind_table.h"
#include "unit/unit.h"

#include <dlfcn.h>

#define STACK_POINTER 0x10000000
#define FRAME_POINTER 0x20000000
#define LINK 0x30000000
#define CONTENT_BIT (1ULL << 40)

/* Each word of the stack tells where it is. */
static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = address | CONTENT_BIT;
    return true;
}

static void check_rule(struct unwinder *unwinder, const struct image *image, uint64_t address,
                       struct frame_rule rule)
{
    const struct unwind_machine *machine =
        image->machine == EM_AARCH64 ? &unwind_aarch64 : &unwind_x86_64;
    struct unwind_frame frame = {machine, .pc = address, .read = read_word};
    frame.registers[machine->link_register] = LINK;
    frame.registers[machine->stack_pointer] = STACK_POINTER;
    frame.registers[machine->frame_pointer] = FRAME_POINTER;

    enum unwind_result result = unwind_step(unwinder, image, address, &frame);
    assert_int_equal(result, rule.base == BASE_OUTERMOST ? UNWIND_OUTERMOST : UNWIND_CALLER);
    if (rule.base == BASE_OUTERMOST)
        return;

    uint64_t base = rule.base == BASE_FRAME_POINTER ? FRAME_POINTER : STACK_POINTER;
    uint64_t cfa = base + (uint64_t)rule.offset * ROW_WORD;
    uint64_t slot = cfa - (uint64_t)rule.slot * ROW_WORD;
    uint64_t returns[] = {[RETURN_IN_REGISTER] = LINK,
                          [RETURN_BELOW_CFA] = (cfa - ROW_WORD) | CONTENT_BIT,
                          [RETURN_ABOVE_SLOT] = (slot + ROW_WORD) | CONTENT_BIT,
                          [RETURN_IN_SLOT] = slot | CONTENT_BIT};
    assert_int_equal(frame.registers[machine->stack_pointer], cfa);
    assert_int_equal(frame.link, returns[rule.return_place]);
    if (slot >= STACK_POINTER)
        assert_int_equal(frame.registers[machine->frame_pointer],
                         rule.slot && rule.return_place != RETURN_IN_SLOT ? slot | CONTENT_BIT
                                                                          : FRAME_POINTER);
}

TEST(each_row_holds_from_its_first_byte_to_its_last)
{
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &library));

    struct image *image = image_open(library.dli_fname, &(struct symbol_search){0}, IGNORED_ERROR);
    AUTO_FREE unwind_table rows = unwind_table_of_image(image);
    struct unwinder unwinder = {0};
    size_t checked = 0;
    size_t complex = 0;

    for (const struct unwind_row *row = rows.items; row != vector_last(&rows); row++) {
        unsigned base = row->rule.base;

        assert_true(row->address < row[1].address);
        complex += base == BASE_COMPLEX;
        if (base == BASE_STACK_POINTER || base == BASE_FRAME_POINTER || base == BASE_OUTERMOST) {
            check_rule(&unwinder, image, row->address, row->rule);
            check_rule(&unwinder, image, row[1].address - 1, row->rule);
            checked++;
        }
    }
    assert_true(checked > 5000 && complex < checked / 4);
    unwinder_free(&unwinder);
    image_close(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_holds_from_its_first_byte_to_its_last),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
