#include "symbols/image.h"

#include "base/units.h"
#include "os/files.h"
#include "symbols/debuginfod.h"
#include "symbols/go_binary.h"
#include "symbols/mini_debug.h"
#include "symbols/sections.h"
#include "symbols/thumb.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* A smaller file is copied into memory, where overwriting it cannot reach. */
#define SMALLEST_MAPPED (32 * MEBIBYTE)

static Elf *open_elf(const char *path, bool may_change, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        error_set_system(error, "cannot open %s", path);
        return NULL;
    }

    Elf *elf = NULL;
    elf_version(EV_CURRENT);
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        bool is_copied = may_change && (uint64_t)status.st_size < SMALLEST_MAPPED;
        elf = elf_begin(descriptor, is_copied ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
    }
    if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0) {
        error_set(error, ERROR_MALFORMED, "%s is not an ELF file", path);
        elf_end(elf);
        elf = NULL;
    }
    return elf;
}

/* Takes the path to free. With no build id to go by, the debug link's checksum decides. */
static void try_debug_file(struct image *image, char *path, GElf_Word checksum)
{
    bool is_packaged = text_after(path, SYSTEM_DEBUG_DIRECTORY);
    Elf *elf = image->debug_elf || strcmp(path, image->path) == 0
                   ? NULL
                   : open_elf(path, !is_packaged, IGNORED_ERROR);
    free(path);
    if (!elf)
        return;

    size_t size;
    struct build_id id = section_build_id(elf);
    const void *contents = elf_rawfile(elf, &size);
    if (id.size ? build_id_equal(&id, &image->build_id) : crc32_z(0, contents, size) == checksum)
        image->debug_elf = elf;
    else
        elf_end(elf);
    image->is_packaged = image->debug_elf && is_packaged;
}

static void try_debug_directory(struct image *image, const char *root, const char *directory)
{
    struct build_id_hex hex = build_id_hex(&image->build_id);

    if (image->build_id.size >= 2)
        try_debug_file(
            image,
            text_format("%s%s/.build-id/%.2s/%s.debug", root, directory, hex.text, hex.text + 2),
            0);
}

/* The places are those that GDB looks in. */
static void find_debug_file(struct image *image, const struct symbol_search *search)
{
    vector_each(directory, &search->debug_directories)
        try_debug_directory(image, "", *directory);
    if (search->sysroot)
        try_debug_directory(image, search->sysroot, SYSTEM_DEBUG_DIRECTORY);
    try_debug_directory(image, "", SYSTEM_DEBUG_DIRECTORY);

    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(image->elf, &checksum);
    if (link) {
        AUTO_FREE char *directory = path_directory(image->path);
        try_debug_file(image, text_format("%s/%s", directory, link), checksum);
        try_debug_file(image, text_format("%s/.debug/%s", directory, link), checksum);
        try_debug_file(image, text_format(SYSTEM_DEBUG_DIRECTORY "%s/%s", directory, link),
                       checksum);
    }
}

static enum symbol_rank rank_of(const GElf_Sym *symbol, bool is_function)
{
    unsigned binding = GELF_ST_BIND(symbol->st_info);

    if (!is_function)
        return binding == STB_LOCAL ? RANK_LOCAL_LABEL : RANK_GLOBAL_LABEL;
    return binding == STB_LOCAL ? RANK_LOCAL : binding == STB_WEAK ? RANK_WEAK : RANK_GLOBAL;
}

static struct symbol boundary_at(uint64_t address)
{
    return (struct symbol){.address = address, .name = "", .rank = RANK_BOUNDARY};
}

/*
 * Arm's mapping symbols tell code from data in any section, which finds routines that were put in
 * RAM with the variables, and tables that were put among the code.
 */
static void add_arm_label(struct image *image, struct symbol label, const GElf_Shdr *section,
                          const struct map *calls)
{
    bool is_local = label.rank == RANK_LOCAL_LABEL;
    bool is_code = image->mapped_code.count
                       ? symbol_table_find(&image->mapped_code, label.address) != NULL
                       : section->sh_flags & SHF_EXECINSTR;

    if (!is_code) {
        if (!is_local)
            vector_push(&image->symbols, boundary_at(label.address));
        return;
    }

    label.address &= ~(uint64_t)1;
    label.is_inferred = true;
    if (is_local && label.address != section->sh_addr && !map_get(calls, label.address))
        label.rank = RANK_INNER_LABEL;
    vector_push(&image->symbols, label);
}

static void add_symbol(struct image *image, Elf *elf, const GElf_Sym *entry, const char *name,
                       const struct map *calls)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    struct symbol symbol = {entry->st_value, entry->st_size, name, rank_of(entry, is_function), 0};

    /* Arm's mapping symbols ($a, $t, $d, $x) and an assembler's own labels name nothing. */
    if (!*name || *name == '$' || strncmp(name, ".L", 2) == 0 || entry->st_shndx == SHN_UNDEF)
        return;
    if (strchr(name + 1, '@')) {
        vector_push(&image->cut_names, text_copy_bytes(name, 1 + strcspn(name + 1, "@")));
        symbol.name = *vector_last(&image->cut_names);
    }
    if (is_function && image->machine == EM_ARM)
        symbol.address &= ~(uint64_t)1;
    vector_push(&image->named, symbol);

    GElf_Shdr section;
    if (entry->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section))
        return;
    bool is_arm =
        image->machine == EM_ARM && (section.sh_flags & SHF_ALLOC) && !(section.sh_flags & SHF_TLS);
    bool is_inside = symbol.address - section.sh_addr < section.sh_size;
    if (!is_inside || !(is_function || is_arm || (section.sh_flags & SHF_EXECINSTR)))
        return;

    if (is_arm && type == STT_NOTYPE)
        add_arm_label(image, symbol, &section, calls);
    else if (is_function || type == STT_NOTYPE)
        vector_push(&image->symbols, symbol);
    else
        vector_push(&image->symbols, boundary_at(symbol.address));
}

static void add_section_ends(Elf *elf, symbol_table *table)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            !(header.sh_flags & SHF_TLS))
            vector_push(table, boundary_at(header.sh_addr + header.sh_size));
    }
}

/* Fills in `mapped_code`, and finds what that code calls. */
static void map_arm_code(struct image *image, Elf *elf, Elf_Data *symbols, size_t names,
                         struct map *calls)
{
    GElf_Sym entry;

    for (int i = 0; gelf_getsym(symbols, i, &entry); i++) {
        const char *name = elf_strptr(elf, names, entry.st_name);
        GElf_Shdr section;
        if (!name || name[0] != '$' || !gelf_getshdr(elf_getscn(elf, entry.st_shndx), &section) ||
            !(section.sh_flags & SHF_ALLOC))
            continue;

        struct symbol symbol = boundary_at(entry.st_value);
        symbol.rank = name[1] == 'd' ? RANK_BOUNDARY : RANK_LOCAL;
        symbol.name = name;
        vector_push(&image->mapped_code, symbol);
    }
    add_section_ends(elf, &image->mapped_code);
    symbol_table_finish(&image->mapped_code);

    vector_each(range, &image->mapped_code) {
        struct bytes code = image_code_at(image, range->address);
        thumb_find_calls(bytes_over(code.next, MIN(bytes_left(&code), range->size)), range->address,
                         calls);
    }
}

/* Returns false if the file has no such table. */
static bool read_symbols(struct image *image, Elf *elf, const char *table_name)
{
    GElf_Shdr header;
    Elf_Scn *table = section_find(elf, table_name);
    Elf_Data *data = table && gelf_getshdr(table, &header) ? elf_getdata(table, NULL) : NULL;
    if (!data)
        return false;

    AUTO_FREE struct map calls = {0};
    if (image->machine == EM_ARM)
        map_arm_code(image, elf, data, header.sh_link, &calls);

    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        if (name)
            add_symbol(image, elf, &entry, name, &calls);
    }

    add_section_ends(elf, &image->symbols);
    return true;
}

/* What stripping leaves. */
static void read_remaining_symbols(struct image *image)
{
    image->mini_elf =
        mini_debug_open(image_section(image, ".gnu_debugdata"), &image->mini_contents);
    read_symbols(image, image->elf, ".dynsym");
    read_symbols(image, image->mini_elf, ".symtab");
    go_table_add_symbols(&image->go, &image->symbols);
    go_table_add_symbols(&image->go, &image->named);
}

struct image *image_open(const char *path, const struct symbol_search *search, struct error *error)
{
    Elf *elf = open_elf(path, true, error);
    if (!elf)
        return NULL;

    GElf_Ehdr header;
    struct image *image = memory_new(struct image);
    image->path = text_copy(path);
    image->elf = elf;
    image->build_id = section_build_id(elf);
    image->machine = gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
    image->go = go_binary_table(elf);

    if (!section_find(elf, ".debug_info"))
        find_debug_file(image, search);
    if (!read_symbols(image, elf, ".symtab") && !read_symbols(image, image->debug_elf, ".symtab"))
        read_remaining_symbols(image);
    symbol_table_finish(&image->symbols);
    return image;
}

struct image *image_open_bytes(struct bytes file, const char *path,
                               const struct symbol_search *search)
{
    AUTO_CLOSE int copy = memfd_create("binary", MFD_CLOEXEC);
    if (copy < 0)
        return NULL;

    AUTO_FREE char *link = text_format("/proc/self/fd/%d", copy);
    struct image *image = file_write_all(copy, file.next, bytes_left(&file))
                              ? image_open(link, search, IGNORED_ERROR)
                              : NULL;
    if (image) {
        text_replace(&image->path, text_copy(path));
        image->is_copy = true;
    }
    return image;
}

void image_fetch_debug_file(struct image *image)
{
    if (image->debug_elf || section_find(image->elf, ".debug_info"))
        return;

    char *path = debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &image->build_id);
    if (path)
        try_debug_file(image, path, 0);
    if (!section_find(image->debug_elf, ".symtab"))
        return;

    image->symbols.count = image->named.count = image->mapped_code.count = 0;
    read_symbols(image, image->debug_elf, ".symtab");
    symbol_table_finish(&image->symbols);
}

/* The debug file's symbols are the fuller, and the binary has the code. */
void image_adopt_debug_file(struct image *image, struct image *debug)
{
    struct image original = *image;

    *image = *debug;
    image->elf = original.elf;
    image->go = original.go;
    image->debug_elf = debug->elf;
    elf_end(debug->debug_elf);
    *debug = original;
    debug->elf = NULL;
    image_close(debug);
}

void image_close(struct image *image)
{
    if (!image)
        return;

    lines_close(image->lines);
    inlined_map_free(&image->go_inlined);
    elf_end(image->elf);
    elf_end(image->debug_elf);
    elf_end(image->mini_elf);
    vector_free(&image->mini_contents);
    vector_free(&image->symbols);
    vector_free(&image->named);
    vector_free(&image->mapped_code);
    vector_free(&image->frames);
    text_list_free(&image->cut_names);
    vector_free(&image->text);
    free(image->path);
    free(image);
}

bool image_address_of(const struct image *image, const char *name, uint64_t *address)
{
    vector_each(symbol, &image->named) {
        if (strcmp(symbol->name, name) == 0) {
            *address = symbol->address;
            return true;
        }
    }
    return false;
}

bool image_has_symbol(const struct image *image, const char *name)
{
    return image_address_of(image, name, &(uint64_t){0});
}

static struct lines *lines_of(struct image *image)
{
    if (!image->has_tried_lines && image->elf)
        image->lines = lines_open(image->debug_elf ? image->debug_elf : image->elf);
    image->has_tried_lines = true;
    return image->lines;
}

bool image_find_member(struct image *image, const char *tag, const char *member,
                       struct member_place *place)
{
    return lines_of(image) && lines_find_member(lines_of(image), tag, member, place);
}

bool image_is_thumb_at(const struct image *image, uint64_t address)
{
    const struct symbol *range = symbol_table_find(&image->mapped_code, address);
    GElf_Ehdr header;

    if (range)
        return range->name[1] == 't';
    return image->machine == EM_ARM && gelf_getehdr(image->elf, &header) && (header.e_entry & 1);
}

struct source_place image_place_at(struct image *image, uint64_t address)
{
    struct source_place place =
        lines_of(image) ? lines_at(image->lines, address) : (struct source_place){0};

    return place.file ? place : go_table_place_at(&image->go, address);
}

struct source_place image_place_of_function(struct image *image, uint64_t address)
{
    struct source_place place =
        lines_of(image) ? lines_of_function(image->lines, address) : (struct source_place){0};

    return place.file ? place : go_table_place_at(&image->go, address);
}

void image_inlined_at(struct image *image, uint64_t address, inlined_list *found)
{
    if (lines_of(image) && lines_cover(image->lines, address))
        lines_inlined_at(image->lines, address, found);
    else
        go_table_inlined_at(&image->go, address, &image->go_inlined, found);
}

bool image_tells_inlining(struct image *image, uint64_t address)
{
    return bytes_left(&image->go.data) || (lines_of(image) && lines_cover(image->lines, address));
}

bool image_rules_out_inlining(struct image *image, uint64_t address)
{
    return lines_of(image) && lines_rule_out_inlining(image->lines, address);
}

bool image_has_code_at(const struct image *image, uint64_t address)
{
    for (Elf_Scn *section = NULL; image->elf && (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            address - header.sh_addr < header.sh_size)
            return true;
    }
    return false;
}

struct bytes image_section(const struct image *image, const char *name)
{
    return section_bytes(image->elf, name);
}

struct bytes image_bytes_at(const struct image *image, uint64_t address, uint64_t *offset)
{
    size_t file_size = 0;
    const char *file = image->elf ? elf_rawfile(image->elf, &file_size) : NULL;

    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(image->elf, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        *offset = segment.p_offset + within;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz && *offset < file_size)
            return bytes_over(file + *offset, MIN(segment.p_filesz - within, file_size - *offset));
    }
    return bytes_over(NULL, 0);
}

bool image_address_at(const struct image *image, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;

    for (int i = 0; image->elf && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            offset - segment.p_offset < segment.p_filesz) {
            *address = segment.p_vaddr + (offset - segment.p_offset);
            return true;
        }
    }
    return false;
}

struct bytes image_code_at(const struct image *image, uint64_t address)
{
    return image_bytes_at(image, address, &(uint64_t){0});
}
