#include "symbols/kernel.h"

#include "base/units.h"
#include "os/files.h"
#include "symbols/list.h"

#include <link.h>
#include <sys/auxv.h>

#define NOTE_PADDED(size) (((size) + 3) & ~UINT64_C(3))

struct build_id kernel_build_id(void)
{
    struct build_id id = {0};
    AUTO_FREE byte_buffer file = {0};

    file_load("/sys/kernel/notes", MEBIBYTE, &file, IGNORED_ERROR);
    for (struct bytes notes = buffer_bytes(&file); bytes_left(&notes);) {
        uint64_t name_size = bytes_fixed(&notes, sizeof(uint32_t));
        uint64_t size = bytes_fixed(&notes, sizeof(uint32_t));
        uint64_t type = bytes_fixed(&notes, sizeof(uint32_t));
        const uint8_t *name = bytes_take(&notes, NOTE_PADDED(name_size));
        const uint8_t *contents = bytes_take(&notes, NOTE_PADDED(size));

        if (name && contents && type == NT_GNU_BUILD_ID && size <= BUILD_ID_LONGEST &&
            name_size == sizeof(ELF_NOTE_GNU) && memcmp(name, ELF_NOTE_GNU, name_size) == 0) {
            id.size = size;
            memcpy(id.bytes, contents, size);
        }
    }
    return id;
}

struct image *kernel_open_symbols(struct error *error)
{
    struct image *image = symbol_list_open("/proc/kallsyms", error);

    if (image)
        image->build_id = kernel_build_id();
    return image;
}

struct image *kernel_open_vdso(const struct symbol_search *search)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;

    /* Its section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return image_open_bytes(bytes_over(header, size), "[vdso]", search);
}
