#include "symbols/sections.h"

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
