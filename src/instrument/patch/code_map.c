#include "instrument/patch/code_map.h"

#include "instrument/patch/references.h"
#include "symbols/sections.h"

#define LARGEST_CODE (1U << 30)

/* A jump from one piece into another. */
struct crossing {
    uint32_t from;
    uint32_t to;
    bool is_to_start;
};

struct survey {
    struct code_map *map;
    operation_list operations;
    VECTOR(struct crossing) crossings;
    jump_table_list tables;
};

uint32_t code_map_find(const struct code_map *map, uint64_t address)
{
    if (!map->pieces.items)
        return NO_PIECE;

    size_t count = vector_count_leading(piece, &map->pieces, piece->start <= address);
    return count && address < map->pieces.items[count - 1].end ? (uint32_t)count - 1 : NO_PIECE;
}

void code_map_add_target(struct code_map *map, uint64_t address, unsigned at_start, unsigned inside)
{
    if (address < map->start || address >= map->end)
        return;

    map->bytes[address - map->start] |= BYTE_TARGET;
    uint32_t index = at_start | inside ? code_map_find(map, address) : NO_PIECE;
    if (index != NO_PIECE) {
        struct code_piece *piece = &map->pieces.items[index];
        piece->flags |= address == piece->start ? at_start : inside;
    }
}

bool code_map_decode(const struct code_map *map, uint32_t start, uint32_t end,
                     operation_list *operations)
{
    struct bytes code = image_code_at(map->image, start);
    bool is_sound = bytes_left(&code) >= end - start;

    code.end = code.next + MIN(bytes_left(&code), end - start);
    for (uint32_t address = start; bytes_left(&code);) {
        struct operation operation;
        if (!map->machine->decode(code, address, &operation)) {
            operation = (struct operation){address, 0, 1, GOES_NOWHERE, OPERATION_PINNED};
            is_sound = false;
        }
        vector_push(operations, operation);
        code.next += operation.size;
        address += operation.size;
    }
    return is_sound;
}

struct frame_rule code_map_rule_at(const struct code_map *map, uint32_t address)
{
    return map->rows.items[vector_count_leading(row, &map->rows, row->address <= address) - 1].rule;
}

bool code_map_is_frameless(const struct code_map *map, uint32_t address)
{
    struct frame_rule rule = code_map_rule_at(map, address);

    return rule.base == BASE_UNDESCRIBED ||
           (rule.base == BASE_STACK_POINTER && rule.offset == map->machine->empty_frame);
}

typedef VECTOR(struct code_piece) piece_list;

/* The sections of code, less the linker's stubs. */
static piece_list find_sections(Elf *elf)
{
    piece_list sections = {0};
    size_t names = 0;
    GElf_Shdr header;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && header.sh_flags & SHF_EXECINSTR && header.sh_type == SHT_PROGBITS &&
            !text_after(name, ".plt") && strcmp(name, ".iplt") != 0 && header.sh_size &&
            header.sh_addr < UINT32_MAX && header.sh_size < UINT32_MAX - header.sh_addr)
            vector_push(&sections,
                        (struct code_piece){(uint32_t)header.sh_addr,
                                            (uint32_t)(header.sh_addr + header.sh_size)});
    }
    return sections;
}

/* Of two with one start, that of the unwinding tables comes first. */
static int compare_pieces(const void *left, const void *right)
{
    const struct code_piece *a = left;
    const struct code_piece *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->flags, b->flags);
}

static bool lies_in(const struct code_piece *piece, const piece_list *sections)
{
    vector_each(section, sections) {
        if (piece->start >= section->start && piece->end <= section->end)
            return piece->start < piece->end;
    }
    return false;
}

static void find_pieces(struct code_map *map, const described_code_list *described,
                        const piece_list *sections)
{
    AUTO_FREE piece_list all = {0};

    vector_each(code, described)
        vector_push(&all, (struct code_piece){code->start, code->end, code->exception_table});
    vector_each(symbol, &map->image->symbols) {
        unsigned flags = PIECE_NAMED | (strstr(symbol->name, ".cold") ? PIECE_COLD : 0);
        if (!symbol->is_inferred && symbol->rank >= RANK_LOCAL && symbol->address < UINT32_MAX)
            vector_push(&all, (struct code_piece){(uint32_t)symbol->address,
                                                  (uint32_t)(symbol->address + symbol->size),
                                                  .flags = flags});
    }

    vector_sort(&all, compare_pieces);
    vector_each(piece, &all) {
        struct code_piece *last = map->pieces.count ? vector_last(&map->pieces) : NULL;

        piece->owner = piece->next_part = NO_PIECE;
        if (last && last->start == piece->start)
            last->flags |= piece->flags;
        else if ((!last || last->end <= piece->start) && lies_in(piece, sections))
            vector_push(&map->pieces, *piece);
    }
}

static void note_jump(struct survey *survey, uint32_t from, const struct operation *jump)
{
    struct code_map *map = survey->map;
    const struct code_piece *own = from == NO_PIECE ? NULL : &map->pieces.items[from];
    if (own && jump->target >= own->start && jump->target < own->end) {
        code_map_add_target(map, jump->target, 0, 0);
        return;
    }

    uint32_t to = code_map_find(map, jump->target);
    bool is_like_call = jump->flow == GOES_TO_TARGET && code_map_is_frameless(map, jump->address);
    code_map_add_target(map, jump->target, is_like_call ? PIECE_JUMPED_TO : 0, 0);
    if (own && to != NO_PIECE)
        vector_push(&survey->crossings,
                    (struct crossing){from, to, jump->target == map->pieces.items[to].start});
}

static void note_operand(struct survey *survey, uint32_t piece, const struct operation *operation)
{
    struct code_map *map = survey->map;
    uint32_t target = operation->target;

    if (operation->flags & OPERATION_ACCESS)
        code_map_add_target(map, target, PIECE_HOLDS_DATA, PIECE_HOLDS_DATA);
    else if (operation->flags & OPERATION_ADDRESS)
        code_map_add_target(map, target, PIECE_CALLED, PIECE_LABELLED);
    else if (operation->flags & OPERATION_CONSTANT && map->is_fixed)
        code_map_add_target(map, target, PIECE_CALLED,
                            code_map_find(map, target) == piece ? PIECE_LISTED : 0);
    else if (operation->flow == GOES_TO_CALLEE)
        code_map_add_target(map, target, PIECE_CALLED, 0);
    else if (operation->flow == GOES_TO_TARGET || operation->flow == GOES_EITHER_WAY)
        note_jump(survey, piece, operation);
}

/* Reads a piece, or what lies between two. Padding is spare once control has left. */
static void read_stretch(struct survey *survey, uint32_t index, struct code_piece stretch,
                         bool *has_left)
{
    struct code_map *map = survey->map;
    bool jumps_indirectly = false;

    survey->operations.count = 0;
    if (!code_map_decode(map, stretch.start, stretch.end, &survey->operations) && index != NO_PIECE)
        map->pieces.items[index].flags |= PIECE_HOLDS_DATA;

    *has_left &= index == NO_PIECE;
    vector_each(operation, &survey->operations) {
        if (*has_left && operation->flags & OPERATION_FILLER) {
            for (size_t i = 0; i < operation->size; i++)
                map->bytes[operation->address - map->start + i] |= BYTE_SPARE;
            continue;
        }

        /* What follows unknown bytes may be data. */
        *has_left = index != NO_PIECE && !operation_falls_through(operation);
        jumps_indirectly |= operation->flow == GOES_INDIRECTLY;
        if (operation->target)
            note_operand(survey, index, operation);
    }

    vector_each(operation, &survey->operations) {
        if (jumps_indirectly && operation->flags & OPERATION_ADDRESS)
            vector_push(&survey->tables, (struct jump_table){operation->target, index});
    }
    if (stretch.exception_table)
        references_add_landing_pads(map, &stretch, &survey->operations);
}

static void read_section(struct survey *survey, const struct code_piece *section)
{
    struct code_map *map = survey->map;
    uint32_t done = section->start;
    bool has_left = false;

    for (uint32_t index = 0; index < map->pieces.count; index++) {
        struct code_piece piece = map->pieces.items[index];
        if (piece.start < section->start || piece.start >= section->end)
            continue;

        read_stretch(survey, NO_PIECE, (struct code_piece){done, piece.start}, &has_left);
        read_stretch(survey, index, piece, &has_left);
        done = piece.end;
    }
    read_stretch(survey, NO_PIECE, (struct code_piece){done, section->end}, &has_left);
}

/* Padding runs after all if something leads into it, and may be data among other data. */
static void withdraw_spare_bytes(struct code_map *map)
{
    for (size_t i = 0; i < map->end - map->start; i++) {
        if (map->bytes[i] != (BYTE_TARGET | BYTE_SPARE))
            continue;
        for (size_t k = i; k < map->end - map->start && map->bytes[k] & BYTE_SPARE; k++)
            map->bytes[k] &= ~BYTE_SPARE;
    }

    vector_each(piece, &map->pieces) {
        for (uint32_t address = piece->start;
             piece->flags & (PIECE_HOLDS_DATA | PIECE_LABELLED) && address < piece->end; address++)
            map->bytes[address - map->start] &= ~BYTE_SPARE;
    }
}

/* With no symbols, a cold part is known by being entered as no function could be. */
static void find_parts(struct survey *survey)
{
    struct code_map *map = survey->map;
    struct code_piece *pieces = map->pieces.items;

    vector_each(piece, &map->pieces) {
        if (piece->flags & PIECE_COLD || !code_map_is_frameless(map, piece->start))
            piece->flags |= PIECE_PART;
    }
    vector_each(crossing, &survey->crossings) {
        struct code_piece *to = &pieces[crossing->to];
        struct code_piece *from = &pieces[crossing->from];

        if (!(to->flags & (PIECE_NAMED | PIECE_CALLED | PIECE_JUMPED_TO)) &&
            !(from->flags & PIECE_PART) && crossing->is_to_start)
            to->flags |= PIECE_PART;
        if (!(from->flags & (PIECE_NAMED | PIECE_CALLED)) && to->flags & PIECE_CALLED &&
            !crossing->is_to_start)
            from->flags |= PIECE_PART;
    }
}

static void adopt(struct code_piece *pieces, uint32_t function, uint32_t part)
{
    if (pieces[function].flags & PIECE_PART || !(pieces[part].flags & PIECE_PART) ||
        pieces[part].owner != NO_PIECE)
        return;

    pieces[part].owner = function;
    pieces[part].next_part = pieces[function].next_part;
    pieces[function].next_part = part;
}

static void survey_code(struct code_map *map, const piece_list *sections)
{
    struct survey survey = {map};

    vector_each(section, sections)
        read_section(&survey, section);
    vector_each(piece, &map->pieces)
        code_map_add_target(map, piece->start, 0, 0);
    vector_each(symbol, &map->image->symbols)
        code_map_add_target(map, symbol->address, 0, 0);
    references_add_symbols(map);
    references_add_pointers(map);
    references_add_tables(map, &survey.tables);
    withdraw_spare_bytes(map);

    find_parts(&survey);
    vector_each(crossing, &survey.crossings)
        adopt(map->pieces.items, crossing->from, crossing->to);
    vector_each(crossing, &survey.crossings) {
        if (!crossing->is_to_start)
            adopt(map->pieces.items, crossing->to, crossing->from);
    }

    vector_free(&survey.operations);
    vector_free(&survey.crossings);
    vector_free(&survey.tables);
}

bool code_map_build(struct code_map *map, const struct image *image, struct error *error)
{
    GElf_Ehdr header;

    *map = (struct code_map){image, image->machine == EM_AARCH64 ? &patch_aarch64 : &patch_x86_64};
    if (!gelf_getehdr(image->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (image->machine != EM_X86_64 && image->machine != EM_AARCH64))
        return error_set(error, ERROR_UNSUPPORTED, "only x86-64 and AArch64 code can be patched");
    if (!map->machine->decode) {
        error_set(error, ERROR_NOT_BUILT, "this sonde was built without the disassembler for x86");
        return error_advise(error, "install libzydis-dev, and build it again");
    }

    AUTO_FREE piece_list sections = find_sections(image->elf);
    map->is_fixed = header.e_type == ET_EXEC;
    map->start = UINT32_MAX;
    vector_each(section, &sections) {
        map->start = MIN(map->start, section->start);
        map->end = MAX(map->end, section->end);
    }
    if (!sections.count || map->end - map->start > LARGEST_CODE)
        return error_set(error, ERROR_UNSUPPORTED, "it has %s",
                         sections.count ? "over 1 GiB of code" : "no section headers");

    AUTO_FREE described_code_list described = {0};
    map->bytes = memory_zeroed(map->end - map->start, 1);
    map->rows = unwind_table_with_code(image, &described);
    find_pieces(map, &described, &sections);
    survey_code(map, &sections);
    return true;
}

void code_map_free(struct code_map *map)
{
    free(map->bytes);
    vector_free(&map->pieces);
    vector_free(&map->rows);
}
