#include "symbols/sections.h"

#include <elfutils/libdwelf.h>

Elf_Scn *section_find(Elf *elf, const char *name)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (found && strcmp(found, name) == 0 && header.sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

struct bytes section_bytes(Elf *elf, const char *name)
{
    Elf_Scn *section = section_find(elf, name);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

    return data && data->d_buf ? bytes_over(data->d_buf, data->d_size) : bytes_over(NULL, 0);
}

struct build_id section_build_id(Elf *elf)
{
    struct build_id id = {0};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

    if (size > 0 && size <= BUILD_ID_LONGEST) {
        id.size = (size_t)size;
        memcpy(id.bytes, bytes, id.size);
    }
    return id;
}
