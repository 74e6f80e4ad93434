#include "symbols/debug_sections.h"

#include "base/units.h"
#include "config.h"
#include "symbols/sections.h"

#include <sys/mman.h>

#if HAVE_LIBDEFLATE

#include <libdeflate.h>

#define HUGE_PAGE (2 * MEBIBYTE)
#define DEFLATE_BEST_RATIO 1032

static const char wanted[][20] = {
    ".debug_info",     ".debug_abbrev", ".debug_line",        ".debug_line_str",
    ".debug_str",      ".debug_addr",   ".debug_str_offsets", ".debug_ranges",
    ".debug_rnglists", ".debug_types",  ".debug_aranges",     ".gnu_debugaltlink",
};

/* How the new file starts. The sections' contents follow. */
struct front {
    Elf64_Ehdr header;
    Elf64_Shdr null_section;
    Elf64_Shdr name_section;
    Elf64_Shdr sections[COUNT_OF(wanted)];
    char names[sizeof(wanted)];
};

struct plan {
    struct front front;
    struct {
        const char *bytes;
        size_t size;
        bool is_compressed;
    } contents[COUNT_OF(wanted)];
    size_t size;
    bool gains;
};

/* Returns false if the section is not as expected. */
static bool plan_section(struct plan *plan, size_t index, Elf_Scn *section)
{
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return false;

    bool is_compressed = header.sh_flags & SHF_COMPRESSED;
    Elf64_Chdr compression = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = data->d_size};
    size_t skipped = is_compressed ? sizeof(compression) : 0;
    if (data->d_size < skipped)
        return false;

    memcpy(&compression, data->d_buf, skipped);
    plan->contents[index].bytes = (const char *)data->d_buf + skipped;
    plan->contents[index].size = data->d_size - skipped;
    plan->contents[index].is_compressed = is_compressed;
    plan->front.sections[index] = (Elf64_Shdr){
        .sh_name = (Elf64_Word)(index * sizeof(*wanted)),
        .sh_type = SHT_PROGBITS,
        .sh_offset = plan->size,
        .sh_size = compression.ch_size,
    };
    plan->size += compression.ch_size;
    plan->gains |= is_compressed;
    return compression.ch_type == ELFCOMPRESS_ZLIB &&
           compression.ch_size / DEFLATE_BEST_RATIO <= data->d_size;
}

static bool plan_file(struct plan *plan, Elf *original)
{
    const unsigned own_order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB;
    Elf64_Ehdr *header = &plan->front.header;
    if (!gelf_getehdr(original, header) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != own_order)
        return false;

    header->e_phoff = header->e_phnum = 0;
    header->e_shoff = offsetof(struct front, null_section);
    header->e_shnum = 2 + COUNT_OF(wanted);
    header->e_shstrndx = 1;
    plan->front.name_section = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_name = sizeof(wanted) - 1, /* an empty one */
        .sh_offset = offsetof(struct front, names),
        .sh_size = sizeof(wanted),
    };
    memcpy(plan->front.names, wanted, sizeof(wanted));

    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        Elf_Scn *section = section_find(original, wanted[i]);
        plan->front.sections[i].sh_type = SHT_NOBITS;
        if (section && !plan_section(plan, i, section))
            return false;
    }
    return plan->gains;
}

static bool fill(const struct plan *plan, char *memory)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool ok = inflater;

    memcpy(memory, &plan->front, sizeof(plan->front));
    for (size_t i = 0; ok && i < COUNT_OF(wanted); i++) {
        const Elf64_Shdr *section = &plan->front.sections[i];
        char *to = memory + section->sh_offset;

        if (plan->contents[i].is_compressed)
            ok = libdeflate_zlib_decompress(inflater, plan->contents[i].bytes,
                                            plan->contents[i].size, to, section->sh_size,
                                            NULL) == LIBDEFLATE_SUCCESS;
        else if (plan->contents[i].bytes)
            memcpy(to, plan->contents[i].bytes, section->sh_size);
    }
    libdeflate_free_decompressor(inflater);
    return ok;
}

struct debug_sections debug_sections_open(Elf *original)
{
    struct plan plan = {.size = sizeof(struct front)};
    void *memory;
    if (!plan_file(&plan, original) ||
        posix_memalign(&memory, plan.size < HUGE_PAGE ? sizeof(Elf64_Xword) : HUGE_PAGE,
                       plan.size) != 0)
        return (struct debug_sections){0};

    /* Faulting in small pages would take as long as inflating into them. */
    if (plan.size >= HUGE_PAGE)
        madvise(memory, plan.size, MADV_HUGEPAGE);
    return (struct debug_sections){fill(&plan, memory) ? elf_memory(memory, plan.size) : NULL,
                                   memory};
}

#else

struct debug_sections debug_sections_open(Elf *original)
{
    (void)original;
    return (struct debug_sections){0};
}

#endif

void debug_sections_close(struct debug_sections *inflated)
{
    elf_end(inflated->elf);
    free(inflated->memory);
}
