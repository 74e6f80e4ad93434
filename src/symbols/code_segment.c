#include "symbols/code_segment.h"

#include "os/files.h"
#include "symbols/sections.h"

#include <fcntl.h>

/* Several executable segments count as one, from the first to the last. */
static bool read_segments(Elf *elf, struct code_segment *segment)
{
    GElf_Phdr header;
    bool is_found = false;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
            continue;

        if (!is_found)
            *segment = (struct code_segment){header.p_vaddr, .offset = header.p_offset};
        segment->end = header.p_vaddr + header.p_memsz;
        is_found = true;
    }
    return is_found;
}

bool code_segment_find(const struct image_cache *images, const struct module *module,
                       struct code_segment *segment)
{
    if (!module->path || *module->path == '[')
        return false;

    const struct image *given = image_cache_find_given(images, module);
    if (given || !module->build_id.size)
        return given && given->elf && read_segments(given->elf, segment);

    elf_version(EV_CURRENT);
    AUTO_CLOSE int descriptor = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf *elf = descriptor >= 0 ? elf_begin(descriptor, ELF_C_READ, NULL) : NULL;
    struct build_id build_id = section_build_id(elf);
    bool is_found = build_id_equal(&build_id, &module->build_id) && read_segments(elf, segment);

    elf_end(elf);
    return is_found;
}
