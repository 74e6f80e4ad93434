#include "instrument/sleds.h"

#include "core/sleds.h"
#include "instrument/branches.h"
#include "instrument/early_code.h"
#include "os/files.h"
#include "symbols/sections.h"

#include <fcntl.h>
#include <unistd.h>

/* The note's header, and its name with padding. */
#define NOTE_CONTENTS (sizeof(Elf64_Nhdr) + 8)

#define FUNCTION_ALIGNMENT 16

/* With this, the linker pads a call through the GOT that it has made direct. */
#define PADDING_PREFIX 0x67

static const uint8_t end_branch[] = {0xf3, 0x0f, 0x1e, 0xfa};

/* What can follow an exit's call: a prefix, a return, a jump, or the no-op in clang's sled. */
static const uint8_t after_exit[] = {0xc3, 0xc2, 0xf3, 0xe9, 0xeb, 0xff, 0x3e, 0x41, 0x48, 0x66};

struct sled_maker {
    const struct image *image;
    struct sonde_note note;
    uint64_t note_address;
    struct map early_functions;

    GElf_Phdr segment; /* the one with the hooks */
    struct bytes original;
    byte_buffer code;
};

static bool find_segment(Elf *elf, uint32_t type, uint64_t address, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++) {
        if (segment->p_type == type && address - segment->p_vaddr < segment->p_filesz)
            return true;
    }
    return false;
}

static uint64_t place_of(const struct sled_maker *maker, int32_t distance)
{
    return maker->note_address + (uint64_t)distance;
}

static bool read_note(struct sled_maker *maker)
{
    const struct image *image = maker->image;
    struct bytes section = image_section(image, SONDE_NOTE_SECTION);
    GElf_Shdr header;
    if (bytes_left(&section) != NOTE_CONTENTS + sizeof(maker->note) ||
        !gelf_getshdr(section_find(image->elf, SONDE_NOTE_SECTION), &header))
        return false;

    memcpy(&maker->note, section.next + NOTE_CONTENTS, sizeof(maker->note));
    maker->note_address = header.sh_addr + NOTE_CONTENTS;
    return true;
}

/* The search finds bytes inside other instructions too, so what surrounds a call has to fit. */
static bool is_in_place(const struct sled_maker *maker, const struct direct_branch *call,
                        unsigned kind)
{
    const uint8_t *code = maker->original.next;
    size_t offset = call->address - maker->segment.p_vaddr;
    size_t end = offset + call->size;
    if (maker->image->machine != EM_X86_64)
        return true;
    if (kind == SONDE_LEAVE)
        return end < maker->code.count && memchr(after_exit, code[end], sizeof(after_exit));

    const struct symbol *function = symbol_table_find(&maker->image->symbols, call->address);
    size_t before = offset && code[offset - 1] == PADDING_PREFIX;
    if (offset >= before + sizeof(end_branch) &&
        memcmp(code + offset - before - sizeof(end_branch), end_branch, sizeof(end_branch)) == 0)
        before += sizeof(end_branch);

    uint64_t start = call->address - before;
    return start % FUNCTION_ALIGNMENT == 0 || (function && function->address == start);
}

static bool must_stay_on(const struct sled_maker *maker, uint64_t address)
{
    const struct symbol *function = symbol_table_find(&maker->image->symbols, address);

    return address - place_of(maker, maker->note.empty_function) < SONDE_EMPTY_FUNCTION_SIZE ||
           (function && map_get(&maker->early_functions, function->address));
}

static void switch_off(struct sled_maker *maker, const struct direct_branch *call, unsigned kind)
{
    struct sonde_note *note = &maker->note;
    uint8_t *code = maker->code.items + (call->address - maker->segment.p_vaddr);

    if (maker->image->machine == EM_X86_64)
        *code = SONDE_X86_SLED;
    else
        memcpy(code, &(uint32_t){SONDE_ARM_SLED(kind)}, call->size);

    if (!note->sled_count++)
        note->first_sled = (int32_t)(call->address - maker->note_address);
    note->sled_span = (uint32_t)(call->address + call->size - place_of(maker, note->first_sled));
}

static void switch_all_off(struct sled_maker *maker)
{
    struct direct_branch call = {0};

    buffer_put(&maker->code, maker->original.next, bytes_left(&maker->original));
    while (
        branch_find_next(maker->image->machine, maker->original, maker->segment.p_vaddr, &call)) {
        unsigned kind = call.target == place_of(maker, maker->note.hooks[SONDE_LEAVE]);
        if (call.is_call && call.target == place_of(maker, maker->note.hooks[kind]) &&
            is_in_place(maker, &call, kind) && !must_stay_on(maker, call.address))
            switch_off(maker, &call, kind);
    }
}

static size_t start_of_span(const struct sled_maker *maker)
{
    return place_of(maker, maker->note.first_sled) - maker->segment.p_vaddr;
}

/* Whether the probe's search gives back exactly the code that the linker wrote. */
static bool is_reversible(const struct sled_maker *maker)
{
    const struct sonde_note *note = &maker->note;
    size_t start = start_of_span(maker);
    AUTO_FREE byte_buffer span = {0};

    buffer_put(&span, maker->code.items + start, note->sled_span);
    if (maker->image->machine == EM_X86_64)
        sonde_switch_on_x86(span.items, note);
    else
        sonde_switch_on_arm(span.items, note);
    return memcmp(span.items, maker->original.next + start, span.count) == 0;
}

/* Returns the obstacle, or null. */
static const char *plan_sleds(struct sled_maker *maker)
{
    const struct image *image = maker->image;
    GElf_Phdr notes;
    if (!find_segment(image->elf, PT_NOTE, maker->note_address, &notes))
        return "its notes are in no segment of their own";
    if (!find_segment(image->elf, PT_LOAD, place_of(maker, maker->note.hooks[SONDE_ENTER]),
                      &maker->segment) ||
        maker->segment.p_flags != (PF_R | PF_X))
        return "its code is writable, or cannot be read";
    if (!early_code_find(image, &maker->early_functions))
        return "it has no symbols, and code that runs before the C library is ready";

    maker->original = image_code_at(image, maker->segment.p_vaddr);
    switch_all_off(maker);
    return !maker->note.sled_count || is_reversible(maker) ? NULL
                                                           : "some of its bytes look like a sled";
}

static bool write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* The note goes first, so that a file that is cut short by a full disk has no unknown sleds. */
static bool write_sleds(const struct sled_maker *maker, struct error *error)
{
    AUTO_CLOSE int descriptor = open(maker->image->path, O_WRONLY | O_CLOEXEC);
    size_t start = start_of_span(maker);
    uint64_t note_offset;

    image_bytes_at(maker->image, maker->note_address, &note_offset);
    return (descriptor >= 0 &&
            write_at(descriptor, &maker->note, sizeof(maker->note), note_offset) &&
            write_at(descriptor, maker->code.items + start, maker->note.sled_span,
                     maker->segment.p_offset + start)) ||
           error_set_system(error, "cannot switch off the probes in %s", maker->image->path);
}

bool sleds_make(const char *path, const char **obstacle, struct error *error)
{
    /* Whatever the compiler made that is no ELF file, such as /dev/null, has no hooks. */
    struct image *image = image_open(path, &(struct symbol_search){0}, IGNORED_ERROR);
    struct sled_maker maker = {.image = image};

    *obstacle = image && read_note(&maker) && !maker.note.sled_count ? plan_sleds(&maker) : NULL;
    bool ok =
        *obstacle || !maker.code.count || !maker.note.sled_count || write_sleds(&maker, error);

    vector_free(&maker.code);
    map_free(&maker.early_functions);
    image_close(image);
    return ok;
}
