#include "capture/calls/instrumented.h"

#include "core/layout.h"
#include "os/files.h"
#include "symbols/sections.h"

#include <fcntl.h>
#include <unistd.h>

#define PLAIN_HOOK "__cyg_profile_func_enter"

enum definition {
    ABSENT,
    IMPORTED,
    DEFINED,
};

static enum definition find_symbol(Elf *elf, const char *table, const char *name)
{
    Elf_Scn *section = section_find(elf, table);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!data || !gelf_getshdr(section, &header))
        return ABSENT;

    for (int index = 0; gelf_getsym(data, index, &symbol); index++) {
        const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (found && strcmp(found, name) == 0)
            return symbol.st_shndx == SHN_UNDEF ? IMPORTED : DEFINED;
    }
    return ABSENT;
}

static bool has_probes(Elf *elf)
{
    enum definition hook = find_symbol(elf, ".dynsym", PLAIN_HOOK);
    if (section_find(elf, ".sonde.probes") || hook == IMPORTED)
        return true;
    if (hook == DEFINED)
        return false;

    /* clang's objects, in a link that `sonde cc` had no part in. */
    if (section_find(elf, "xray_instr_map") &&
        find_symbol(elf, ".dynsym", "__fentry__") == IMPORTED)
        return true;

    /* `sonde cc` 0.1 left no section. */
    if (find_symbol(elf, ".symtab", "sonde_open_module"))
        return true;

    /* A static link has the C library's empty hook only if something calls it. */
    return !section_find(elf, ".interp") && !find_symbol(elf, ".symtab", SONDE_ANCHOR) &&
           find_symbol(elf, ".symtab", PLAIN_HOOK) &&
           find_symbol(elf, ".symtab", "__libc_start_main") == DEFINED;
}

bool instrumented_file(const char *path, struct build_id *build_id)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return false;

    /* Read, not mapped: a build may cut the file short meanwhile. */
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    bool is_instrumented = elf && elf_kind(elf) == ELF_K_ELF && has_probes(elf);

    *build_id = is_instrumented ? section_build_id(elf) : (struct build_id){0};
    elf_end(elf);
    return is_instrumented;
}
