#include "instrument/patch/references.h"

#include "symbols/sections.h"

#include <dwarf.h>

#define POINTER_SIZE 8
#define SECTION_TYPE_RELR 19

static uint64_t take_offset(struct bytes *table, unsigned encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_uleb128:
        return bytes_varint(table);
    case DW_EH_PE_udata2:
        return bytes_fixed(table, 2);
    case DW_EH_PE_udata4:
        return (uint64_t)(int32_t)bytes_fixed(table, 4);
    default:
        return bytes_fixed(table, 8);
    }
}

static bool has_call(const operation_list *operations, uint64_t start, uint64_t end)
{
    size_t first = vector_count_leading(each, operations, each->address < start);

    for (size_t i = first; i < operations->count && operations->items[i].address < end; i++) {
        if (operations->items[i].flags & OPERATION_PINNED)
            return true;
    }
    return false;
}

/* The layout is the Itanium C++ ABI's, which Rust and C's cleanups follow too. */
void references_add_landing_pads(struct code_map *map, const struct code_piece *piece,
                                 const operation_list *operations)
{
    struct bytes table = image_code_at(map->image, piece->exception_table);
    uint64_t base = piece->start;

    unsigned encoding = (unsigned)bytes_fixed(&table, 1);
    if (encoding != DW_EH_PE_omit)
        base = take_offset(&table, encoding) +
               (encoding & DW_EH_PE_pcrel ? piece->exception_table + 1 : 0);
    if (bytes_fixed(&table, 1) != DW_EH_PE_omit)
        bytes_varint(&table);

    encoding = (unsigned)bytes_fixed(&table, 1);
    struct bytes sites = bytes_field(&table);
    while (bytes_left(&sites) && !sites.failed) {
        uint64_t start = piece->start + take_offset(&sites, encoding);
        uint64_t size = take_offset(&sites, encoding);
        uint64_t pad = take_offset(&sites, encoding);

        bytes_varint(&sites);
        if (pad)
            code_map_add_target(map, base + pad, 0, 0);
        if (pad && size && !has_call(operations, start, start + size))
            map->throws_on_fault = true;
    }

    if (table.failed || sites.failed)
        code_map_add_target(map, piece->start, PIECE_HOLDS_DATA, 0);
}

void references_add_symbols(struct code_map *map)
{
    Elf_Scn *section = section_find(map->image->elf, ".dynsym");
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_TLS && symbol.st_shndx != SHN_UNDEF)
            code_map_add_target(map, symbol.st_value, PIECE_CALLED, 0);
    }
}

static void add_words(struct code_map *map, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    struct bytes words = bytes_over(data ? data->d_buf : NULL, data ? data->d_size : 0);

    bytes_take(&words, -header->sh_addr % POINTER_SIZE);
    while (bytes_left(&words) >= POINTER_SIZE)
        code_map_add_target(map, bytes_fixed(&words, POINTER_SIZE), PIECE_CALLED, PIECE_LISTED);
}

static void add_relocations(struct code_map *map, Elf_Scn *section)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Rela relocation;

    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        if (!GELF_R_SYM(relocation.r_info))
            code_map_add_target(map, (uint64_t)relocation.r_addend, PIECE_CALLED, PIECE_LISTED);

        /* The loader writes to this code. */
        code_map_add_target(map, relocation.r_offset, PIECE_HOLDS_DATA, PIECE_HOLDS_DATA);
    }
}

/* The second word of the kernel's struct rseq_cs is where the sequence starts. */
static void add_restartable_sequences(struct code_map *map)
{
    Elf_Scn *section = section_find(map->image->elf, "__rseq_cs");
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return;

    struct bytes words = image_section(map->image, "__rseq_cs");
    while (bytes_left(&words) >= POINTER_SIZE)
        code_map_add_target(map, bytes_fixed(&words, POINTER_SIZE), PIECE_RESTARTABLE,
                            PIECE_RESTARTABLE);

    Elf_Scn *relocations = section_find(map->image->elf, ".rela.dyn");
    Elf_Data *data = relocations ? elf_getdata(relocations, NULL) : NULL;
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        if (relocation.r_offset - header.sh_addr < header.sh_size)
            code_map_add_target(map, (uint64_t)relocation.r_addend, PIECE_RESTARTABLE,
                                PIECE_RESTARTABLE);
    }
}

void references_add_pointers(struct code_map *map)
{
    Elf *elf = map->image->elf;
    bool has_packed_relocations = false;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        has_packed_relocations |=
            gelf_getshdr(section, &header) && header.sh_type == SECTION_TYPE_RELR;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_flags & SHF_EXECINSTR)
            continue;

        bool is_data = header.sh_type == SHT_PROGBITS || header.sh_type == SHT_INIT_ARRAY ||
                       header.sh_type == SHT_FINI_ARRAY;
        if (header.sh_type == SHT_RELA)
            add_relocations(map, section);
        else if (is_data && section != section_find(elf, ".eh_frame") &&
                 (map->is_fixed || (has_packed_relocations && header.sh_flags & SHF_WRITE)))
            add_words(map, section, &header);
    }
    add_restartable_sequences(map);
}

static int compare_tables(const void *left, const void *right)
{
    return COMPARE(((const struct jump_table *)left)->address,
                   ((const struct jump_table *)right)->address);
}

/* Nothing says how long a table is. It cannot go on past the next one, or lead out of the code. */
void references_add_tables(struct code_map *map, jump_table_list *tables)
{
    vector_sort(tables, compare_tables);
    vector_each(table, tables) {
        size_t next = vector_count_leading(each, tables, each->address <= table->address);
        struct bytes entries = image_code_at(map->image, table->address);
        if (next < tables->count)
            entries.end = entries.next +
                          MIN(bytes_left(&entries), tables->items[next].address - table->address);

        while (bytes_left(&entries) >= sizeof(int32_t)) {
            uint64_t target = table->address + (uint64_t)(int32_t)bytes_fixed(&entries, 4);
            if (target < map->start || target >= map->end)
                break;

            code_map_add_target(map, target, 0, 0);
            if (table->piece != NO_PIECE && code_map_find(map, target) == table->piece)
                map->pieces.items[table->piece].flags |= PIECE_HAS_TABLE;
        }
    }
}
