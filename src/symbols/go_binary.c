#include "symbols/go_binary.h"

#include "symbols/sections.h"

/* In moduledata, of Go's runtime/symtab.go. */
#define WORDS_BEFORE_MODULE_TEXT 22
#define WORDS_BEFORE_MODULE_DATA 40
#define WORDS_ADDED_IN_1_20 2

/* A C linker merges the second of these into the third. */
static const char *const table_sections[] = {".gopclntab", ".data.rel.ro.gopclntab",
                                             ".data.rel.ro"};

/* In a position-independent file, a pointer may be 0 until a relocation fills it in. */
static uint64_t relocated_word(Elf *elf, uint64_t address, uint64_t stored)
{
    for (Elf_Scn *section = NULL; !stored && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Rela relocation;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;

        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
                return (uint64_t)relocation.r_addend;
        }
    }
    return stored;
}

/* From Go 1.26 on, only the runtime's description of the module says where its code starts. */
static uint64_t text_of_module(Elf *elf, unsigned word_size)
{
    struct bytes module = section_bytes(elf, ".go.module");
    uint64_t offset = (uint64_t)WORDS_BEFORE_MODULE_TEXT * word_size;
    GElf_Shdr header;
    if (!bytes_take(&module, offset) || !gelf_getshdr(section_find(elf, ".go.module"), &header))
        return 0;

    return relocated_word(elf, header.sh_addr + offset, bytes_fixed(&module, word_size));
}

/* From an address to the end of the section that holds it. */
static struct bytes bytes_at(Elf *elf, uint64_t address)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
            !(header.sh_flags & SHF_ALLOC) || address - header.sh_addr >= header.sh_size)
            continue;

        Elf_Data *data = elf_getdata(section, NULL);
        struct bytes contents = bytes_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
        if (bytes_take(&contents, address - header.sh_addr))
            return contents;
    }
    return bytes_over(NULL, 0);
}

static uint64_t word_at(Elf *elf, uint64_t address, unsigned word_size)
{
    struct bytes bytes = bytes_at(elf, address);

    return relocated_word(elf, address, bytes_fixed(&bytes, word_size));
}

static bool is_module(Elf *elf, const struct go_table *table, uint64_t address)
{
    uint64_t text = address + (uint64_t)WORDS_BEFORE_MODULE_TEXT * table->word_size;

    return word_at(elf, text, table->word_size) == table->text;
}

/* It has no symbol once stripped, but it starts with the table's address. 0 if there is none. */
static uint64_t find_module(Elf *elf, const struct go_table *table, uint64_t table_address)
{
    GElf_Shdr header;
    if (gelf_getshdr(section_find(elf, ".go.module"), &header))
        return is_module(elf, table, header.sh_addr) ? header.sh_addr : 0;

    struct bytes words = section_bytes(elf, ".noptrdata");
    if (!gelf_getshdr(section_find(elf, ".noptrdata"), &header))
        return 0;

    for (uint64_t address = header.sh_addr; bytes_left(&words) >= table->word_size;
         address += table->word_size) {
        if (bytes_fixed(&words, table->word_size) == table_address &&
            is_module(elf, table, address))
            return address;
    }
    return 0;
}

static struct bytes find_data(Elf *elf, const struct go_table *table, uint64_t table_address)
{
    uint64_t module = find_module(elf, table, table_address);
    uint64_t words = WORDS_BEFORE_MODULE_DATA - (table->is_before_1_20 ? WORDS_ADDED_IN_1_20 : 0);
    if (!module)
        return bytes_over(NULL, 0);

    return bytes_at(elf, word_at(elf, module + words * table->word_size, table->word_size));
}

static bool search_section(Elf *elf, const char *name, struct go_table *table)
{
    struct bytes contents = section_bytes(elf, name);
    GElf_Shdr header;
    if (!bytes_left(&contents) || !gelf_getshdr(section_find(elf, name), &header))
        return false;

    uint64_t address = header.sh_addr;
    while (!go_table_parse(table, contents)) {
        if (!bytes_take(&contents, sizeof(uint32_t)))
            return false;
        address += sizeof(uint32_t);
    }

    table->text = relocated_word(elf, address + go_table_text_offset(table), table->text);
    if (!table->text)
        table->text = text_of_module(elf, table->word_size);
    table->data = find_data(elf, table, address);
    return table->text;
}

struct go_table go_binary_table(Elf *elf)
{
    bool is_go = section_find(elf, ".go.buildinfo") || section_find(elf, ".gopclntab");
    struct go_table table;

    for (size_t i = 0; is_go && i < COUNT_OF(table_sections); i++) {
        if (search_section(elf, table_sections[i], &table))
            return table;
    }
    return (struct go_table){0};
}
