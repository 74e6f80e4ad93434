#include "instrument/early_code.h"

#include "instrument/branches.h"
#include "symbols/sections.h"

static const char *const allocator[] = {"malloc", "calloc", "realloc", "free", "memalign"};

struct early_search {
    const struct image *image;
    struct map *found;
    VECTOR(const struct symbol *) unread;
    bool is_whole;
};

static void add_function(struct early_search *search, const struct symbol *symbol)
{
    if (!map_get(search->found, symbol->address)) {
        map_put(search->found, symbol->address, true);
        vector_push(&search->unread, symbol);
    }
}

static void add_root(struct early_search *search, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&search->image->symbols, address);

    if (symbol)
        add_function(search, symbol);
    else if (address)
        search->is_whole = false;
}

/* In a position-independent file, an array's entry may be only in its relocation. */
static void add_relocated_roots(struct early_search *search, Elf_Data *data, const GElf_Shdr *array)
{
    GElf_Rela relocation;

    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type ==
                (search->image->machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE) ||
            relocation.r_offset - array->sh_addr < array->sh_size)
            add_root(search, (uint64_t)relocation.r_addend);
    }
}

static void add_exported_resolvers(struct early_search *search, Elf_Data *data)
{
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC && symbol.st_shndx != SHN_UNDEF)
            add_root(search, symbol.st_value);
    }
}

static void add_roots(struct early_search *search)
{
    const struct image *image = search->image;
    GElf_Shdr array = {0};
    GElf_Shdr header;

    gelf_getshdr(section_find(image->elf, ".preinit_array"), &array);
    for (struct bytes entries = image_section(image, ".preinit_array"); bytes_left(&entries);)
        add_root(search, bytes_fixed(&entries, sizeof(uint64_t)));

    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        if (header.sh_type == SHT_RELA)
            add_relocated_roots(search, elf_getdata(section, NULL), &array);
        else if (header.sh_type == SHT_DYNSYM)
            add_exported_resolvers(search, elf_getdata(section, NULL));
    }

    for (size_t i = 0; i < COUNT_OF(allocator); i++) {
        uint64_t address;
        if (image_address_of(image, allocator[i], &address))
            add_root(search, address);
    }
}

/* Bytes that only look like a branch to a function's start cost that function its sleds. */
static void add_callees(struct early_search *search, const struct symbol *function)
{
    const struct image *image = search->image;
    struct bytes code = image_code_at(image, function->address);
    struct direct_branch branch = {0};

    code = bytes_over(code.next, MIN(bytes_left(&code), function->size));
    while (branch_find_next(image->machine, code, function->address, &branch)) {
        const struct symbol *callee = symbol_table_find(&image->symbols, branch.target);
        if (callee && callee->address == branch.target)
            add_function(search, callee);
    }
}

bool early_code_find(const struct image *image, struct map *functions)
{
    struct early_search search = {.image = image, .found = functions, .is_whole = true};

    add_roots(&search);
    while (search.unread.count)
        add_callees(&search, search.unread.items[--search.unread.count]);
    vector_free(&search.unread);
    return search.is_whole;
}
