#include "symbols/stubs.h"

#include "base/map.h"
#include "symbols/names.h"

#include <gelf.h>

#define JUMP_THROUGH_SLOT "\xff\x25" /* jmp *disp32(%rip) */
#define JUMP_SIZE 6
#define USUAL_STUB_SIZE 16
#define SHORT_STUB_SIZE 8

/* AArch64: the instructions, and the bits that their offsets leave. */
#define ADRP_X16 0x90000010
#define ADRP_MASK 0x9f00001f
#define LDR_X17_X16 0xf9400211
#define LDR_MASK 0xffc003ff
#define BTI_C 0xd503245f
#define INSTRUCTION_SIZE 4
#define PAGE_BITS 12

static const char *name_in_relocation(const struct image *image, const Elf64_Rela *relocation,
                                      struct bytes symbols, struct bytes names)
{
    unsigned indirect = image->machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;

    if (ELF64_R_TYPE(relocation->r_info) == indirect) {
        const struct symbol *resolver =
            symbol_table_find(&image->symbols, (uint64_t)relocation->r_addend);
        return resolver ? resolver->name : NULL;
    }

    bytes_take(&symbols, ELF64_R_SYM(relocation->r_info) * sizeof(Elf64_Sym));
    uint64_t name = bytes_fixed(&symbols, sizeof(Elf64_Word));
    bool is_there = name && !symbols.failed && bytes_take(&names, name);
    return is_there && memchr(names.next, 0, bytes_left(&names)) ? (const char *)names.next : NULL;
}

static void name_slots(const struct image *image, const char *section, struct map *slots)
{
    struct bytes relocations = image_section(image, section);
    struct bytes symbols = image_section(image, ".dynsym");
    struct bytes names = image_section(image, ".dynstr");
    Elf64_Rela relocation;

    for (const uint8_t *next; (next = bytes_take(&relocations, sizeof(relocation)));) {
        memcpy(&relocation, next, sizeof(relocation));
        const char *name = name_in_relocation(image, &relocation, symbols, names);
        if (name)
            map_put(slots, relocation.r_offset, (uintptr_t)name);
    }
}

static char *name_of_slot(const struct map *slots, uint64_t slot, const char *suffix)
{
    const char *target = map_get_pointer(slots, slot);
    char *name = target ? name_demangle(target) : NULL;

    if (name)
        text_append(&name, "", suffix);
    return name;
}

static char *name_of_stub(struct bytes stub, uint64_t address, const struct map *slots,
                          const char *suffix)
{
    const uint8_t *start = stub.next;
    const uint8_t *jump = memmem(start, bytes_left(&stub), JUMP_THROUGH_SLOT, 2);
    if (!jump)
        return NULL;

    stub.next = jump + 2;
    uint64_t slot = address + (uint64_t)(jump - start) + JUMP_SIZE +
                    (uint64_t)(int32_t)bytes_fixed(&stub, sizeof(int32_t));
    return name_of_slot(slots, slot, suffix);
}

/* The slot that "adrp x16, PAGE; ldr x17, [x16, OFFSET]" reads; 0 for other code. */
static uint64_t slot_of_aarch64_stub(struct bytes code, uint64_t address)
{
    uint64_t page = bytes_fixed(&code, INSTRUCTION_SIZE);
    uint64_t load = bytes_fixed(&code, INSTRUCTION_SIZE);
    if ((page & ADRP_MASK) != ADRP_X16 || (load & LDR_MASK) != LDR_X17_X16)
        return 0;

    uint64_t sign = 1U << 20;
    uint64_t pages = (((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3)) ^ sign) - sign;
    return (((address >> PAGE_BITS) + pages) << PAGE_BITS) +
           (load >> 10 & 0xfff) * sizeof(uint64_t);
}

/* Branch protection makes stubs longer, so each runs on to the next. */
static void name_aarch64_section(struct image *image, const GElf_Shdr *section, const char *title,
                                 const struct map *slots, const char *suffix, symbol_table *found)
{
    struct bytes code = image_section(image, title);
    uint64_t end = section->sh_addr + bytes_left(&code);
    size_t first = found->count;

    for (uint64_t before = 0; bytes_left(&code) >= INSTRUCTION_SIZE;
         before = bytes_fixed(&code, INSTRUCTION_SIZE)) {
        uint64_t address = end - bytes_left(&code);
        uint64_t slot = slot_of_aarch64_stub(code, address);
        if (!slot)
            continue;

        address -= before == BTI_C ? INSTRUCTION_SIZE : 0;
        if (found->count > first && vector_last(found)->address + vector_last(found)->size == end)
            vector_last(found)->size = address - vector_last(found)->address;

        char *name =
            symbol_table_find(&image->symbols, address) ? NULL : name_of_slot(slots, slot, suffix);
        if (name) {
            vector_push(&image->cut_names, name);
            vector_push(found, (struct symbol){address, end - address, name, RANK_LOCAL});
        }
    }
}

static void name_section(struct image *image, const GElf_Shdr *section, const char *title,
                         const struct map *slots, const char *suffix, symbol_table *found)
{
    struct bytes code = image_section(image, title);
    bool is_static = !section->sh_entsize;
    bool starts_with_binder = !is_static && strcmp(title, ".plt") == 0;
    bool is_short = section->sh_entsize == SHORT_STUB_SIZE ||
                    (is_static && bytes_left(&code) >= SHORT_STUB_SIZE &&
                     memcmp(code.next + JUMP_SIZE, "\x66\x90", 2) == 0);
    size_t size = is_short ? SHORT_STUB_SIZE : USUAL_STUB_SIZE;
    uint64_t address = section->sh_addr;

    for (const uint8_t *stub; (stub = bytes_take(&code, size)); address += size) {
        if (symbol_table_find(&image->symbols, address))
            continue;

        char *name = starts_with_binder && address == section->sh_addr
                         ? text_copy("[lazy binding]")
                         : name_of_stub(bytes_over(stub, size), address, slots, suffix);
        if (name) {
            vector_push(&image->cut_names, name);
            vector_push(found, (struct symbol){address, size, name, RANK_LOCAL});
        }
    }
}

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct symbol *)left)->address, ((const struct symbol *)right)->address);
}

static void name_stubs(struct image *image, const char *suffix)
{
    size_t titles;
    GElf_Phdr unused;

    /* libelf loads the program headers when it is first asked, which must not be by two threads. */
    if (!image->elf || !gelf_getphdr(image->elf, 0, &unused) ||
        (image->machine != EM_X86_64 && image->machine != EM_AARCH64) ||
        elf_getshdrstrndx(image->elf, &titles) != 0)
        return;

    AUTO_FREE struct map slots = {0};
    AUTO_FREE symbol_table found = {0};
    name_slots(image, ".rela.plt", &slots);
    name_slots(image, ".rela.dyn", &slots);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        const char *title =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, titles, header.sh_name) : NULL;
        if (!title || !text_after(title, ".plt"))
            continue;

        if (image->machine == EM_X86_64)
            name_section(image, &header, title, &slots, suffix, &found);
        else
            name_aarch64_section(image, &header, title, &slots, suffix, &found);
    }

    vector_each(symbol, &found)
        vector_push(&image->symbols, *symbol);
    if (found.count)
        vector_sort(&image->symbols, compare_symbols);
}

void stubs_name(struct image *image)
{
    name_stubs(image, "@plt");
}

void stubs_name_as_targets(struct image *image)
{
    name_stubs(image, "");
}
