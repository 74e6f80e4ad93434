#include "identity.h"

/* The System V ABI, chapters 4 and 5. An enclave may have no <elf.h>. */
#define ELF_MAGIC 0x464c457f
#define SEGMENT_LOAD 1
#define SEGMENT_NOTE 4
#define SEGMENT_IS_EXECUTABLE 1
#define NOTE_BUILD_ID 3
#define NOTE_OWNER_GNU 0x00554e47

struct sonde_elf_header {
    uint32_t magic;
    uint32_t identification[3];
    uint16_t type;
    uint16_t machine;
    uint32_t version;
    uintptr_t entry;
    uintptr_t segments;
    uintptr_t sections;
    uint32_t flags;
    uint16_t size;
    uint16_t segment_size;
    uint16_t segment_count;
};

struct sonde_elf_segment {
    uint32_t type;
#if !SONDE_NARROW
    uint32_t flags;
#endif
    uintptr_t offset;
    uintptr_t address;
    uintptr_t physical_address;
    uintptr_t file_size;
    uintptr_t size;
#if SONDE_NARROW
    uint32_t flags;
#endif
    uintptr_t alignment;
};

struct sonde_elf_note {
    uint32_t owner_size;
    uint32_t size;
    uint32_t type;
    uint32_t owner; /* its first four bytes */
};

SONDE_LOCAL const struct sonde_elf_note *find_build_id(const struct sonde_elf_segment *segment,
                                                       uintptr_t bias)
{
    uintptr_t padding = segment->alignment == 8 ? 7 : 3;

    for (uintptr_t offset = 0; offset + sizeof(struct sonde_elf_note) <= segment->size;) {
        const struct sonde_elf_note *note = (const void *)(bias + segment->address + offset);
        if (note->type == NOTE_BUILD_ID && note->owner_size == sizeof(note->owner) &&
            note->owner == NOTE_OWNER_GNU)
            return note;

        offset += offsetof(struct sonde_elf_note, owner) + note->owner_size;
        offset = (offset + padding) & ~padding;
        offset = (offset + note->size + padding) & ~padding;
    }
    return NULL;
}

bool sonde_identity_read(const void *elf_header, struct sonde_module_notice *module)
{
    const struct sonde_elf_header *header = elf_header;
    if (!header || header->magic != ELF_MAGIC ||
        header->segment_size != sizeof(struct sonde_elf_segment))
        return false;

    /* Segments are listed in order of address, and the first must be the one with the header. */
    const struct sonde_elf_segment *segments = (const void *)((uintptr_t)header + header->segments);
    const struct sonde_elf_segment *first = NULL;
    uintptr_t code_end = 0;
    for (size_t i = 0; i < header->segment_count; i++) {
        if (segments[i].type == SEGMENT_LOAD && !first)
            first = &segments[i];
        if (segments[i].type == SEGMENT_LOAD && segments[i].flags & SEGMENT_IS_EXECUTABLE)
            code_end = segments[i].address + segments[i].size;
    }
    if (!code_end || first->offset)
        return false;

    const struct sonde_elf_note *note = NULL;
    for (size_t i = 0; !note && i < header->segment_count; i++) {
        if (segments[i].type == SEGMENT_NOTE)
            note = find_build_id(&segments[i], (uintptr_t)header - first->address);
    }
    if (!note || !note->size || note->size > sizeof(module->build_id))
        return false;

    /* Volatile, so that no compiler calls memcpy(). */
    volatile unsigned char *build_id = (volatile unsigned char *)module->build_id;
    for (size_t i = 0; i < note->size; i++)
        build_id[i] = ((const unsigned char *)(note + 1))[i];
    module->build_id_size = note->size;
    module->address = first->address;
    module->size = code_end - first->address;
    return true;
}
