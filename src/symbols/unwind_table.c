/* The layout is the Linux Standard Base's, section 10.6; the instructions are DWARF 5's, 6.4.2. */
#include "symbols/unwind_table.h"

#include "base/sort.h"
#include "symbols/sections.h"

#include <dwarf.h>

#define MOST_REMEMBERED 8
#define OPERAND_BITS 0x3f
#define FORMAT_BITS 0x0f

/* rsp + 8 + ((rip & 15) >= 11) * 8, as linkers write it. */
static const uint8_t linkage_stub_expression[] = {
    DW_OP_breg7, 8,        DW_OP_breg16, 0,         DW_OP_lit15, DW_OP_and,
    DW_OP_lit11, DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus,
};

struct saved_register {
    enum {
        SAVED_NOT,
        SAVED_AT_OFFSET,
        SAVED_NOWHERE,
        SAVED_OTHERWISE
    } how;
    int64_t offset;
};

struct frame_state {
    enum {
        CFA_BY_REGISTER,
        CFA_OF_LINKAGE_STUB,
        CFA_BY_EXPRESSION
    } form;
    uint64_t base;
    int64_t offset;
    struct saved_register frame_pointer;
    struct saved_register return_address;
};

/* A common information entry (CIE): what the descriptions of many functions share. */
struct common_entry {
    uint64_t code_factor;
    uint64_t data_factor; /* negative, as a rule */
    uint64_t return_column;
    uint8_t encoding;
    uint8_t table_encoding; /* of the pointer to an exception table */
    bool has_table;
    bool has_data;
    bool is_signal_frame;
    struct frame_state initial;
};

struct table_builder {
    const struct unwind_machine *machine;
    struct bytes section;
    uint64_t section_address;
    described_code_list *described; /* or null */
    unwind_table rows;

    const uint8_t *common_start; /* null until `common` has been read */
    struct common_entry common;
    struct frame_state state;
    struct frame_state remembered[MOST_REMEMBERED];
    size_t remembered_count;
};

static uint64_t take_signed(struct bytes *bytes)
{
    const uint8_t *start = bytes->next;
    uint64_t value = bytes_varint(bytes);
    size_t bits = 7 * (size_t)(bytes->next - start);

    return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static uint64_t take_number(struct bytes *bytes, uint8_t encoding)
{
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return bytes_fixed(bytes, 8);
    case DW_EH_PE_udata4:
        return bytes_fixed(bytes, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)bytes_fixed(bytes, 4);
    default:
        bytes->failed = true;
        return 0;
    }
}

static struct bytes take_entry(struct bytes *section)
{
    uint64_t length = bytes_fixed(section, 4);
    const uint8_t *contents = bytes_take(section, length);

    return bytes_over(contents, contents ? length : 0);
}

static bool fits(int64_t offset, unsigned bits)
{
    return offset >= 0 && offset % ROW_WORD == 0 && offset / ROW_WORD < 1 << bits;
}

/* How far below the CFA a register lies: 0 if it is not saved, and -1 if no row can say. */
static int64_t depth_of(struct saved_register saved)
{
    if (saved.how == SAVED_AT_OFFSET)
        return saved.offset < 0 && saved.offset > INT32_MIN ? -saved.offset : -1;
    return saved.how == SAVED_OTHERWISE ? -1 : 0;
}

static struct frame_rule rule_of(const struct table_builder *builder)
{
    static const struct frame_rule complex = {BASE_COMPLEX};
    const struct unwind_machine *machine = builder->machine;
    const struct frame_state *state = &builder->state;

    if (state->return_address.how == SAVED_NOWHERE)
        return (struct frame_rule){BASE_OUTERMOST};
    if (state->form == CFA_OF_LINKAGE_STUB)
        return (struct frame_rule){BASE_LINKAGE_STUB, RETURN_BELOW_CFA};
    if (state->form != CFA_BY_REGISTER || builder->common.is_signal_frame ||
        (state->base != machine->stack_pointer && state->base != machine->frame_pointer) ||
        !fits(state->offset, ROW_OFFSET_BITS))
        return complex;

    int64_t slot = depth_of(state->frame_pointer);
    int64_t link = depth_of(state->return_address);
    if (!fits(slot, ROW_SLOT_BITS) || !fits(link, ROW_SLOT_BITS))
        return complex;

    struct frame_rule rule = {
        .base = state->base == machine->stack_pointer ? BASE_STACK_POINTER : BASE_FRAME_POINTER,
        .offset = (uint32_t)(state->offset / ROW_WORD),
        .slot = (uint32_t)((slot              ? slot
                            : link > ROW_WORD ? link
                                              : 0) /
                           ROW_WORD),
    };
    if (link == ROW_WORD)
        rule.return_place = RETURN_BELOW_CFA;
    else if (link && (!slot || link == slot - ROW_WORD))
        rule.return_place = slot ? RETURN_ABOVE_SLOT : RETURN_IN_SLOT;
    else if (link || !machine->link_register ||
             builder->common.return_column != machine->link_register)
        return complex;
    return rule;
}

static void save(struct table_builder *builder, uint64_t column, struct saved_register saved)
{
    if (column == builder->machine->frame_pointer)
        builder->state.frame_pointer = saved;
    else if (column == builder->common.return_column)
        builder->state.return_address = saved;
    else if (column == builder->machine->stack_pointer && saved.how != SAVED_NOT)
        builder->state.form = CFA_BY_EXPRESSION;
}

static void save_at(struct table_builder *builder, uint64_t column, uint64_t factored)
{
    int64_t offset = (int64_t)(factored * builder->common.data_factor);
    save(builder, column, (struct saved_register){SAVED_AT_OFFSET, offset});
}

static void restore_initial(struct table_builder *builder, uint64_t column)
{
    if (column == builder->machine->frame_pointer)
        builder->state.frame_pointer = builder->common.initial.frame_pointer;
    else if (column == builder->common.return_column)
        builder->state.return_address = builder->common.initial.return_address;
}

/* Those that name a register first. Returns false for any other. */
static bool run_register_rule(struct table_builder *builder, unsigned operation, struct bytes *code)
{
    uint64_t column = bytes_varint(code);

    switch (operation) {
    case DW_CFA_offset_extended:
        save_at(builder, column, bytes_varint(code));
        return true;
    case DW_CFA_offset_extended_sf:
        save_at(builder, column, take_signed(code));
        return true;
    case DW_CFA_restore_extended:
        restore_initial(builder, column);
        return true;
    case DW_CFA_undefined:
        save(builder, column, (struct saved_register){SAVED_NOWHERE});
        return true;
    case DW_CFA_same_value:
        save(builder, column, (struct saved_register){SAVED_NOT});
        return true;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        bytes_varint(code);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        bytes_field(code);
        break;
    default:
        return false;
    }
    save(builder, column, (struct saved_register){SAVED_OTHERWISE});
    return true;
}

static bool is_linkage_stub_expression(struct bytes expression)
{
    return bytes_left(&expression) == sizeof(linkage_stub_expression) &&
           memcmp(expression.next, linkage_stub_expression, sizeof(linkage_stub_expression)) == 0;
}

/* Runs an instruction that does not advance. Returns false if it is not understood. */
static bool run_rule(struct table_builder *builder, unsigned operation, struct bytes *code)
{
    struct frame_state *state = &builder->state;

    switch (operation & ~OPERAND_BITS ? operation & ~OPERAND_BITS : operation) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        return true;
    case DW_CFA_GNU_args_size:
        bytes_varint(code);
        return true;
    case DW_CFA_offset:
        save_at(builder, operation & OPERAND_BITS, bytes_varint(code));
        return true;
    case DW_CFA_restore:
        restore_initial(builder, operation & OPERAND_BITS);
        return true;
    case DW_CFA_def_cfa:
        state->form = CFA_BY_REGISTER;
        state->base = bytes_varint(code);
        state->offset = (int64_t)bytes_varint(code);
        return true;
    case DW_CFA_def_cfa_register:
        state->base = bytes_varint(code);
        return true;
    case DW_CFA_def_cfa_offset:
        state->offset = (int64_t)bytes_varint(code);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        state->offset = (int64_t)(take_signed(code) * builder->common.data_factor);
        return true;
    case DW_CFA_def_cfa_expression:
        state->form =
            is_linkage_stub_expression(bytes_field(code)) ? CFA_OF_LINKAGE_STUB : CFA_BY_EXPRESSION;
        return true;
    case DW_CFA_remember_state:
        if (builder->remembered_count == MOST_REMEMBERED)
            return false;
        builder->remembered[builder->remembered_count++] = *state;
        return true;
    case DW_CFA_restore_state:
        if (!builder->remembered_count)
            return false;
        *state = builder->remembered[--builder->remembered_count];
        return true;
    default:
        return run_register_rule(builder, operation, code);
    }
}

/* Returns false, taking nothing, unless the instruction advances. */
static bool take_advance(unsigned operation, struct bytes *code, uint64_t *delta)
{
    if ((operation & ~OPERAND_BITS) == DW_CFA_advance_loc)
        *delta = operation & OPERAND_BITS;
    else if (operation >= DW_CFA_advance_loc1 && operation <= DW_CFA_advance_loc4)
        *delta = bytes_fixed(code, (size_t)1 << (operation - DW_CFA_advance_loc1));
    else
        return false;
    return true;
}

static bool read_augmentation(struct common_entry *common, const uint8_t *letters,
                              struct bytes *entry)
{
    common->has_data = *letters == 'z';
    if (!common->has_data)
        return !*letters;

    struct bytes data = bytes_field(entry);
    while (*++letters) {
        if (*letters == 'R')
            common->encoding = (uint8_t)bytes_fixed(&data, 1);
        else if (*letters == 'L')
            common->table_encoding = (uint8_t)bytes_fixed(&data, 1);
        else if (*letters == 'P')
            take_number(&data, (uint8_t)bytes_fixed(&data, 1));
        else if (*letters == 'S')
            common->is_signal_frame = true;
        common->has_table |= *letters == 'L';
    }
    return !data.failed;
}

static bool read_common(struct table_builder *builder, const uint8_t *start)
{
    if (start == builder->common_start)
        return true;

    struct bytes rest = {start, builder->section.end};
    struct bytes entry = take_entry(&rest);
    bool is_common = bytes_fixed(&entry, 4) == 0;
    uint64_t version = bytes_fixed(&entry, 1);
    const uint8_t *letters = entry.next;
    while (bytes_fixed(&entry, 1))
        continue;

    struct common_entry *common = &builder->common;
    builder->common_start = NULL;
    *common = (struct common_entry){.code_factor = bytes_varint(&entry)};
    common->data_factor = take_signed(&entry);
    common->return_column = version == 1 ? bytes_fixed(&entry, 1) : bytes_varint(&entry);
    if (!is_common || entry.failed || !read_augmentation(common, letters, &entry))
        return false;

    builder->state = (struct frame_state){0};
    builder->remembered_count = 0;
    while (bytes_left(&entry)) {
        if (!run_rule(builder, (unsigned)bytes_fixed(&entry, 1), &entry))
            return false;
    }
    common->initial = builder->state;
    builder->common_start = start;
    return true;
}

static void add_rows(struct table_builder *builder, struct bytes code, uint64_t address,
                     uint64_t end)
{
    bool is_understood = true;

    builder->state = builder->common.initial;
    builder->remembered_count = 0;
    while (is_understood && bytes_left(&code) && address < end) {
        unsigned operation = (unsigned)bytes_fixed(&code, 1);
        uint64_t delta;

        if (take_advance(operation, &code, &delta)) {
            vector_push(&builder->rows, (struct unwind_row){(uint32_t)address, rule_of(builder)});
            address += MIN(delta * builder->common.code_factor, end);
        } else {
            is_understood = run_rule(builder, operation, &code) && !code.failed;
        }
    }

    struct frame_rule last = is_understood ? rule_of(builder) : (struct frame_rule){BASE_COMPLEX};
    if (address < end)
        vector_push(&builder->rows, (struct unwind_row){(uint32_t)address, last});
    vector_push(&builder->rows, (struct unwind_row){(uint32_t)end, {BASE_UNDESCRIBED}});
}

static uint64_t take_address(const struct table_builder *builder, struct bytes *bytes,
                             uint8_t encoding)
{
    uint64_t here = builder->section_address + (uint64_t)(bytes->next - builder->section.next);
    uint64_t number = take_number(bytes, encoding);

    return number && (encoding & ~FORMAT_BITS) == DW_EH_PE_pcrel ? number + here : number;
}

/* A frame description entry (FDE): the rules of one function. */
static void add_description(struct table_builder *builder, struct bytes entry)
{
    const uint8_t *first = builder->section.next;
    const uint8_t *link = entry.next;
    uint64_t distance = bytes_fixed(&entry, 4);
    if (!distance || distance > (uint64_t)(link - first) || !read_common(builder, link - distance))
        return;

    const struct common_entry *common = &builder->common;
    uint64_t start = take_address(builder, &entry, common->encoding);
    uint64_t size = take_number(&entry, common->encoding);
    struct bytes data = common->has_data ? bytes_field(&entry) : entry;
    uint64_t table = common->has_table ? take_address(builder, &data, common->table_encoding) : 0;
    if (entry.failed || !start || !size || start >= UINT32_MAX || size >= UINT32_MAX - start)
        return;

    add_rows(builder, entry, start, start + size);
    if (builder->described)
        vector_push(
            builder->described,
            (struct described_code){(uint32_t)start, (uint32_t)(start + size), (uint32_t)table});
}

/* Where one function ends and the next starts, the start comes later, and so prevails. */
static int compare_rows(const void *left, const void *right)
{
    const struct unwind_row *a = left;
    const struct unwind_row *b = right;

    return a->address != b->address
               ? COMPARE(a->address, b->address)
               : COMPARE(a->rule.base != BASE_UNDESCRIBED, b->rule.base != BASE_UNDESCRIBED);
}

static void drop_needless_rows(unwind_table *rows)
{
    size_t kept = 0;

    vector_each(row, rows) {
        if (row < vector_last(rows) && row[1].address == row->address)
            continue;
        if (!kept || memcmp(&rows->items[kept - 1].rule, &row->rule, sizeof(row->rule)) != 0)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

static unwind_table build(struct table_builder *builder)
{
    vector_push(&builder->rows, (struct unwind_row){0, {BASE_UNDESCRIBED}});
    for (struct bytes rest = builder->section; bytes_left(&rest) && !rest.failed;)
        add_description(builder, take_entry(&rest));

    sort_runs(builder->rows.items, builder->rows.count, sizeof(struct unwind_row), compare_rows);
    drop_needless_rows(&builder->rows);
    return builder->rows;
}

unwind_table unwind_table_parse(struct bytes section, uint64_t address,
                                const struct unwind_machine *machine)
{
    return build(&(struct table_builder){machine, section, address});
}

static bool has_debug_frame(const struct image *image)
{
    Elf *elf = image->debug_elf ? image->debug_elf : image->elf;
    return section_find(elf, ".debug_frame") || section_find(elf, ".zdebug_frame");
}

unwind_table unwind_table_with_code(const struct image *image, described_code_list *described)
{
    bool is_wide = gelf_getclass(image->elf) == ELFCLASS64;
    Elf_Scn *section = is_wide ? section_find(image->elf, ".eh_frame") : NULL;
    GElf_Shdr header = {0};
    struct bytes contents = section && gelf_getshdr(section, &header)
                                ? image_section(image, ".eh_frame")
                                : bytes_over(NULL, 0);

    return build(
        &(struct table_builder){image->machine == EM_AARCH64 ? &unwind_aarch64 : &unwind_x86_64,
                                contents, header.sh_addr, described});
}

unwind_table unwind_table_of_image(const struct image *image)
{
    bool is_wide = gelf_getclass(image->elf) == ELFCLASS64;
    unwind_table rows = unwind_table_with_code(image, NULL);

    /* Go keeps frame pointers, whatever else it has. */
    if (!is_wide || (has_debug_frame(image) && !section_find(image->elf, ".gopclntab"))) {
        vector_each(row, &rows)
            row->rule.base = row->rule.base == BASE_UNDESCRIBED ? BASE_COMPLEX : row->rule.base;
    }
    return rows;
}
