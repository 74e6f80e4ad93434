#include "symbols/unwind.h"

#include "symbols/sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define DEEPEST_EXPRESSION 16
#define SIMPLE_OPERATIONS 3 /* the room that dwarf_frame_register() asks for */

const struct unwind_machine unwind_x86_64 = {8, 7, 6, 0, 0, UINT64_MAX};
const struct unwind_machine unwind_i386 = {4, 4, 5, 0, 0, UINT32_MAX};
const struct unwind_machine unwind_aarch64 = {8, 31, 29, 30, 0, UINT64_MAX};
const struct unwind_machine unwind_arm = {4, 13, 11, 14, 0, UINT32_MAX - 1};
const struct unwind_machine unwind_thumb = {4, 13, 7, 14, 0, UINT32_MAX - 1};
const struct unwind_machine unwind_riscv64 = {8, 2, 8, 1, -2, UINT64_MAX};
const struct unwind_machine unwind_riscv32 = {4, 2, 8, 1, -2, UINT32_MAX};

/* AArch64 may sign a return address in the bits above these. */
#define AARCH64_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

/* Where the caller's value of a register is. */
struct rule {
    unsigned target;
    VECTOR(Dwarf_Op) expression;
};

/* AArch64 saves the most: ten registers, the frame pointer and the return address. */
#define MOST_SAVED 12

/* The usual case: the frame's address is a register plus a number, and the rest lie around it. */
struct simple_rules {
    uint8_t base;
    uint8_t count; /* 0 if the rules are not so simple */
    int32_t offset;
    struct {
        uint8_t target;
        int16_t offset;
    } saved[MOST_SAVED];
};

/* What holds at one address. */
struct rules {
    bool is_known;
    bool is_outermost;
    bool is_signal_frame;
    unsigned return_column;
    struct simple_rules simple;
    struct rule frame_address;
    VECTOR(struct rule) saved;
};

struct frame_tables {
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* opened when .eh_frame first has no answer */
    bool has_tried_dwarf;
    struct map by_address; /* to a struct rules */
};

static struct frame_tables *tables_of(struct unwinder *unwinder, const struct image *image)
{
    struct frame_tables *tables = map_get_pointer(&unwinder->by_image, (uintptr_t)image);

    if (!tables) {
        tables = memory_new(struct frame_tables);
        tables->eh_frame = dwarf_getcfi_elf(image->elf);
        map_put(&unwinder->by_image, (uintptr_t)image, (uintptr_t)tables);
    }
    return tables;
}

static Dwarf_Frame *find_frame(struct frame_tables *tables, const struct image *image,
                               uint64_t address)
{
    Dwarf_Frame *frame;
    if (tables->eh_frame && dwarf_cfi_addrframe(tables->eh_frame, address, &frame) == 0)
        return frame;

    /* libdw inflates every debug section as it opens the file, and few files have this one. */
    Elf *elf = image->debug_elf ? image->debug_elf : image->elf;
    if (!tables->has_tried_dwarf &&
        (section_find(elf, ".debug_frame") || section_find(elf, ".zdebug_frame")))
        tables->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    tables->has_tried_dwarf = true;

    Dwarf_CFI *debug_frame = tables->dwarf ? dwarf_getcfi(tables->dwarf) : NULL;
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

static struct rule make_rule(unsigned target, const Dwarf_Op *operations, size_t count)
{
    struct rule rule = {.target = target};

    for (size_t i = 0; i < count; i++)
        vector_push(&rule.expression, operations[i]);
    return rule;
}

static void read_rules(Dwarf_Frame *frame, struct rules *rules)
{
    Dwarf_Op *operations;
    size_t count;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &rules->is_signal_frame);
    if (return_column < 0 || return_column >= UNWIND_REGISTERS ||
        dwarf_frame_cfa(frame, &operations, &count) != 0)
        return;

    rules->is_known = true;
    rules->return_column = (unsigned)return_column;
    rules->frame_address = make_rule(0, operations, count);
    for (int i = 0; i < UNWIND_REGISTERS; i++) {
        Dwarf_Op room[SIMPLE_OPERATIONS];
        if (dwarf_frame_register(frame, i, room, &operations, &count) != 0)
            continue;

        /* With no operations, a null pointer means "unchanged" and any other "undefined". */
        if (count)
            vector_push(&rules->saved, make_rule((unsigned)i, operations, count));
        else if (i == return_column && operations)
            rules->is_outermost = true;
    }
}

static struct simple_rules simplify(const struct rules *rules, unsigned stack_pointer)
{
    const Dwarf_Op *base = rules->frame_address.expression.items;
    if (rules->frame_address.expression.count != 1 || base->atom != DW_OP_bregx ||
        base->number >= UNWIND_REGISTERS || base->number2 != (uint64_t)(int32_t)base->number2)
        return (struct simple_rules){0};

    struct simple_rules simple = {(uint8_t)base->number, 0, (int32_t)base->number2};
    vector_each(rule, &rules->saved) {
        const Dwarf_Op *last = vector_last(&rule->expression);
        if (rule->expression.count != 2 || rule->expression.items->atom != DW_OP_call_frame_cfa)
            return (struct simple_rules){0};
        if (rule->target == stack_pointer && last->atom == DW_OP_stack_value)
            continue;
        if (last->atom != DW_OP_plus_uconst || last->number != (uint64_t)(int16_t)last->number ||
            simple.count == MOST_SAVED)
            return (struct simple_rules){0};

        simple.saved[simple.count].target = (uint8_t)rule->target;
        simple.saved[simple.count++].offset = (int16_t)last->number;
    }
    return simple;
}

static const struct rules *rules_at(struct unwinder *unwinder, const struct image *image,
                                    uint64_t address, const struct unwind_machine *machine)
{
    struct frame_tables *tables = tables_of(unwinder, image);
    struct rules *rules = map_get_pointer(&tables->by_address, address);
    if (rules)
        return rules;

    rules = memory_new(struct rules);
    AUTO_FREE Dwarf_Frame *frame = find_frame(tables, image, address);
    if (frame)
        read_rules(frame, rules);
    rules->simple = simplify(rules, machine->stack_pointer);
    map_put(&tables->by_address, address, (uintptr_t)rules);
    return rules;
}

static enum unwind_result read_word(const struct unwind_frame *frame, uint64_t address,
                                    uint64_t *word)
{
    struct bytes stack = frame->stack;
    if (frame->read)
        return frame->read(frame->context, address, word) ? UNWIND_CALLER : UNWIND_LOST;

    bytes_take(&stack, address - frame->stack_address);
    *word = bytes_fixed(&stack, frame->machine->word_size);
    if (!stack.failed)
        return UNWIND_CALLER;
    return address < frame->stack_address ? UNWIND_LOST : UNWIND_OUT_OF_STACK;
}

/* Returns false unless the operation only pushes a value. */
static bool operand_of(const Dwarf_Op *operation, const struct unwind_frame *frame,
                       uint64_t frame_address, uint64_t *value)
{
    unsigned atom = operation->atom;
    bool names_register = operation->number < UNWIND_REGISTERS;

    if (atom == DW_OP_call_frame_cfa)
        *value = frame_address;
    else if (atom == DW_OP_bregx && names_register)
        *value = frame->registers[operation->number] + operation->number2;
    else if (atom == DW_OP_regx && names_register)
        *value = frame->registers[operation->number];
    else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        *value = frame->registers[atom - DW_OP_breg0] + operation->number;
    else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        *value = atom - DW_OP_lit0;
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        *value = operation->number;
    else
        return false;
    return true;
}

/* These are what linkers put in a PLT's rules, and compilers in those of a realigned stack. */
static bool combine(unsigned atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* With `is_location`, the result is where the value is kept, unless the expression says not. */
static enum unwind_result evaluate(const struct rule *rule, const struct unwind_frame *frame,
                                   uint64_t frame_address, bool is_location, uint64_t *value)
{
    uint64_t stack[DEEPEST_EXPRESSION] = {0};
    uint64_t *top = stack;

    vector_each(operation, &rule->expression) {
        enum unwind_result result = UNWIND_CALLER;
        is_location =
            is_location && operation->atom != DW_OP_stack_value && operation->atom != DW_OP_regx;

        if (top < stack + DEEPEST_EXPRESSION - 1 &&
            operand_of(operation, frame, frame_address, top + 1))
            top++;
        else if (operation->atom == DW_OP_plus_uconst)
            *top += operation->number;
        else if (operation->atom == DW_OP_deref)
            result = read_word(frame, *top, top);
        else if (top > stack &&
                 (operation->atom == DW_OP_drop || combine(operation->atom, top - 1, *top)))
            top--;
        else if (operation->atom != DW_OP_stack_value)
            result = UNWIND_LOST;
        if (result != UNWIND_CALLER)
            return result;
    }

    *value = *top;
    return is_location ? read_word(frame, *top, value) : UNWIND_CALLER;
}

uint64_t unwind_strip_signature(uint64_t address, uint64_t pc)
{
    return (address & AARCH64_ADDRESS_BITS) | (pc & ~AARCH64_ADDRESS_BITS);
}

void unwind_return_to(struct unwind_frame *frame, uint64_t address)
{
    if (frame->machine == &unwind_aarch64 && address)
        address = unwind_strip_signature(address, frame->pc);
    frame->link = address;
    frame->pc = address & frame->machine->address_mask;
    frame->is_return = true;
}

/* An epilogue's rules may still place a restored register below the stack pointer. */
static bool is_fatal(enum unwind_result result, const struct rules *rules, unsigned target)
{
    return result != UNWIND_CALLER && target == rules->return_column;
}

static enum unwind_result restore_simply(const struct rules *rules, struct unwind_frame *frame)
{
    const struct simple_rules *simple = &rules->simple;
    uint64_t frame_address = frame->registers[simple->base] + (uint64_t)simple->offset;

    frame->registers[frame->machine->stack_pointer] = frame_address;
    for (size_t i = 0; i < simple->count; i++) {
        uint64_t value;
        enum unwind_result result =
            read_word(frame, frame_address + (uint64_t)simple->saved[i].offset, &value);
        if (is_fatal(result, rules, simple->saved[i].target))
            return result;
        if (result == UNWIND_CALLER)
            frame->registers[simple->saved[i].target] = value;
    }
    return UNWIND_CALLER;
}

static enum unwind_result restore(const struct rules *rules, struct unwind_frame *frame)
{
    const struct unwind_frame callee = *frame;
    uint64_t frame_address;
    enum unwind_result result = evaluate(&rules->frame_address, &callee, 0, false, &frame_address);
    if (result != UNWIND_CALLER)
        return result;

    frame->registers[frame->machine->stack_pointer] = frame_address;
    vector_each(rule, &rules->saved) {
        uint64_t value;
        result = evaluate(rule, &callee, frame_address, true, &value);
        if (is_fatal(result, rules, rule->target))
            return result;
        if (result == UNWIND_CALLER)
            frame->registers[rule->target] = value;
    }
    return UNWIND_CALLER;
}

static enum unwind_result follow_rules(const struct rules *rules, struct unwind_frame *frame)
{
    const uint64_t *stack_pointer = &frame->registers[frame->machine->stack_pointer];
    uint64_t callee_position = *stack_pointer;
    uint64_t callee_pc = frame->pc;
    enum unwind_result result =
        rules->simple.count ? restore_simply(rules, frame) : restore(rules, frame);
    if (result != UNWIND_CALLER)
        return result;

    unwind_return_to(frame, frame->registers[rules->return_column]);
    frame->is_return = !rules->is_signal_frame;
    if (frame->pc == callee_pc && *stack_pointer == callee_position)
        return UNWIND_LOST;
    return frame->pc ? UNWIND_CALLER : UNWIND_OUTERMOST;
}

static enum unwind_result follow_frame_pointer(struct unwind_frame *frame)
{
    const struct unwind_machine *machine = frame->machine;
    uint64_t *registers = frame->registers;
    uint64_t record =
        registers[machine->frame_pointer] + (uint64_t)machine->record_offset * machine->word_size;
    uint64_t address;
    if (record < registers[machine->stack_pointer] ||
        read_word(frame, record, &registers[machine->frame_pointer]) != UNWIND_CALLER ||
        read_word(frame, record + machine->word_size, &address) != UNWIND_CALLER)
        return UNWIND_LOST;

    registers[machine->stack_pointer] = record + 2 * machine->word_size;
    unwind_return_to(frame, address);
    return UNWIND_CALLER;
}

/* At its first instruction a function has no frame yet. Emulators often stop there. */
static enum unwind_result leave_entry(struct unwind_frame *frame)
{
    const struct unwind_machine *machine = frame->machine;
    uint64_t address = frame->registers[machine->link_register];

    if (!machine->link_register) {
        if (read_word(frame, frame->registers[machine->stack_pointer], &address) != UNWIND_CALLER)
            return UNWIND_LOST;
        frame->registers[machine->stack_pointer] += machine->word_size;
    }
    unwind_return_to(frame, address);
    return UNWIND_CALLER;
}

enum unwind_result unwind_step(struct unwinder *unwinder, const struct image *image,
                               uint64_t address, struct unwind_frame *frame)
{
    bool may_have_rules = image && image->elf && !unwinder->uses_only_frame_pointers;
    const struct rules *rules =
        may_have_rules ? rules_at(unwinder, image, address, frame->machine) : NULL;
    if (rules && rules->is_known)
        return rules->is_outermost ? UNWIND_OUTERMOST : follow_rules(rules, frame);

    const struct symbol *symbol =
        image && !frame->is_return ? symbol_table_find(&image->symbols, address) : NULL;
    return symbol && symbol->address == address ? leave_entry(frame) : follow_frame_pointer(frame);
}

enum unwind_link unwind_find_link(struct unwinder *unwinder, const struct image *image,
                                  uint64_t address, const struct unwind_machine *machine)
{
    const struct rules *rules =
        image && image->elf ? rules_at(unwinder, image, address, machine) : NULL;
    if (!rules || !rules->is_known)
        return UNWIND_LINK_UNKNOWN;
    if (rules->is_outermost || rules->return_column != machine->link_register)
        return UNWIND_LINK_ELSEWHERE;

    vector_each(rule, &rules->saved) {
        if (rule->target == machine->link_register)
            return UNWIND_LINK_ELSEWHERE;
    }
    return UNWIND_LINK_IN_REGISTER;
}

bool unwind_keeps_frame_pointer(struct unwinder *unwinder, const struct image *image,
                                uint64_t address, const struct unwind_machine *machine)
{
    const struct rules *rules =
        image && image->elf ? rules_at(unwinder, image, address, machine) : NULL;
    if (!rules || !rules->is_known)
        return true;
    if (rules->is_outermost || !rules->frame_address.expression.count)
        return false;

    const Dwarf_Op *base = rules->frame_address.expression.items;
    if ((base->atom == DW_OP_bregx && base->number == machine->frame_pointer) ||
        base->atom == DW_OP_breg0 + machine->frame_pointer)
        return true;

    /* Tables for AArch64 and Go go by the stack pointer even so. AArch64's show the record. */
    if (image->go.count)
        return true;

    int64_t record = INT32_MAX;
    int64_t link = INT64_MIN;
    for (size_t i = 0; machine->link_register && i < rules->simple.count; i++) {
        if (rules->simple.saved[i].target == machine->frame_pointer)
            record = rules->simple.saved[i].offset;
        if (rules->simple.saved[i].target == machine->link_register)
            link = rules->simple.saved[i].offset;
    }
    return link == record + (int64_t)machine->word_size;
}

static void free_expressions(struct rules *rules)
{
    vector_each(rule, &rules->saved)
        vector_free(&rule->expression);
    vector_free(&rules->saved);
    vector_free(&rules->frame_address.expression);
}

static void free_tables(struct frame_tables *tables)
{
    if (!tables)
        return;

    map_each(address, &tables->by_address)
        free_expressions((struct rules *)(uintptr_t)address->value);
    map_free_with_values(&tables->by_address);
    dwarf_cfi_end(tables->eh_frame);
    dwarf_end(tables->dwarf);
    free(tables);
}

void unwinder_forget(struct unwinder *unwinder, const struct image *image)
{
    free_tables(map_get_pointer(&unwinder->by_image, (uintptr_t)image));
    map_remove(&unwinder->by_image, (uintptr_t)image);
}

void unwinder_free(struct unwinder *unwinder)
{
    map_each(image, &unwinder->by_image)
        free_tables((struct frame_tables *)(uintptr_t)image->value);
    map_free(&unwinder->by_image);
}
