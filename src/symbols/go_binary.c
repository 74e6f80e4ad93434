#include "symbols/go_binary.h"

#include "symbols/sections.h"

/* In moduledata, of Go's runtime/symtab.go. */
#define WORDS_BEFORE_MODULE_TEXT 22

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
