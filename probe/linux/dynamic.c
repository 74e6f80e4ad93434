#include "dynamic.h"

#include "system.h"

#include <sys/auxv.h>

#if SONDE_NARROW
#define SYMBOL_OF_RELOCATION ELF32_R_SYM
#else
#define SYMBOL_OF_RELOCATION ELF64_R_SYM
#endif

#define VERSION_IS_HIDDEN 0x8000

const ElfW(Phdr) * sonde_dynamic_segment(const struct dl_phdr_info *info, ElfW(Word) type)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == type)
            return &info->dlpi_phdr[i];
    }
    return NULL;
}

const ElfW(Dyn) * sonde_dynamic_of(const struct dl_phdr_info *info)
{
    const ElfW(Phdr) *segment = sonde_dynamic_segment(info, PT_DYNAMIC);
    return segment ? (const void *)(info->dlpi_addr + segment->p_vaddr) : NULL;
}

SONDE_LOCAL uintptr_t entry_value(const ElfW(Dyn) * entries, intptr_t tag)
{
    for (; entries && entries->d_tag != DT_NULL; entries++) {
        if (entries->d_tag == tag)
            return entries->d_un.d_val;
    }
    return 0;
}

SONDE_LOCAL uintptr_t distance_between(uintptr_t a, uintptr_t b)
{
    return a > b ? a - b : b - a;
}

/* glibc adds the bias to most modules' entries, and musl to none. A table is near the entries. */
SONDE_LOCAL const void *entry_table(uintptr_t bias, const ElfW(Dyn) * entries, intptr_t tag)
{
    uintptr_t value = entry_value(entries, tag);
    bool lacks_bias = distance_between(value + bias, (uintptr_t)entries) <
                      distance_between(value, (uintptr_t)entries);

    return (const void *)(value && lacks_bias ? value + bias : value);
}

SONDE_LOCAL bool is_same_name(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

/* The symbols that can have this name. An older hash table says only how many there are. */
SONDE_LOCAL void find_candidates(uintptr_t bias, const ElfW(Dyn) * entries, const char *name,
                                 uint32_t *first, uint32_t *end)
{
    const uint32_t *older = entry_table(bias, entries, DT_HASH);
    const struct {
        uint32_t bucket_count, first_hashed, bloom_words, bloom_shift;
        uintptr_t bloom[];
    } *table = entry_table(bias, entries, DT_GNU_HASH);

    *first = 0;
    *end = !table && older ? older[1] : 0;
    if (!table || !table->bucket_count)
        return;

    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;

    const uint32_t *buckets = (const void *)(table->bloom + table->bloom_words);
    const uint32_t *chain = buckets + table->bucket_count;
    *first = buckets[hash % table->bucket_count];
    for (*end = *first; *first && !(chain[(*end)++ - table->first_hashed] & 1);)
        continue;
}

void *sonde_dynamic_export(uintptr_t bias, const ElfW(Dyn) * entries, const char *name)
{
    const ElfW(Sym) *symbols = entry_table(bias, entries, DT_SYMTAB);
    const ElfW(Half) *versions = entry_table(bias, entries, DT_VERSYM);
    const char *names = entry_table(bias, entries, DT_STRTAB);
    uint32_t index;
    uint32_t end;

    for (find_candidates(bias, entries, name, &index, &end); symbols && index < end; index++) {
        const ElfW(Sym) *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && !(versions && (versions[index] & VERSION_IS_HIDDEN)) &&
            is_same_name(names + symbol->st_name, name))
            return (void *)(bias + symbol->st_value);
    }
    return NULL;
}

/* Both kinds of relocation start alike. A weak reference is no need. */
SONDE_LOCAL void **find_slot(const struct dl_phdr_info *info, const char *name, intptr_t table_tag,
                             intptr_t size_tag, bool has_addends)
{
    const ElfW(Dyn) *entries = sonde_dynamic_of(info);
    const ElfW(Sym) *symbols = entry_table(info->dlpi_addr, entries, DT_SYMTAB);
    const char *names = entry_table(info->dlpi_addr, entries, DT_STRTAB);
    const char *table = entry_table(info->dlpi_addr, entries, table_tag);
    size_t size = table && symbols ? entry_value(entries, size_tag) : 0;
    size_t step = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
    size_t relative =
        table_tag == DT_JMPREL ? 0 : entry_value(entries, has_addends ? DT_RELACOUNT : DT_RELCOUNT);

    for (size_t offset = relative * step; offset < size; offset += step) {
        const ElfW(Rel) *relocation = (const void *)(table + offset);
        const ElfW(Sym) *symbol = &symbols[SYMBOL_OF_RELOCATION(relocation->r_info)];
        if (symbol->st_shndx == SHN_UNDEF && ELF32_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            is_same_name(names + symbol->st_name, name))
            return (void **)(info->dlpi_addr + relocation->r_offset);
    }
    return NULL;
}

void **sonde_dynamic_import(const struct dl_phdr_info *info, const char *name)
{
    bool has_addends = entry_value(sonde_dynamic_of(info), DT_PLTREL) == DT_RELA;
    void **slot = find_slot(info, name, DT_JMPREL, DT_PLTRELSZ, has_addends);

    if (!slot)
        slot = find_slot(info, name, DT_RELA, DT_RELASZ, true);
    return slot ? slot : find_slot(info, name, DT_REL, DT_RELSZ, false);
}

/* The loader has just made the same calls, to protect the same pages. */
void sonde_dynamic_rebind(const struct dl_phdr_info *info, const char *name, void *target)
{
    void **slot = sonde_dynamic_import(info, name);
    if (!slot || !target || *slot == target)
        return;

    const ElfW(Phdr) *read_only = sonde_dynamic_segment(info, PT_GNU_RELRO);
    uintptr_t page_size = getauxval(AT_PAGESZ);
    uintptr_t page = (uintptr_t)slot & -page_size;
    uintptr_t start = read_only ? info->dlpi_addr + read_only->p_vaddr : 0;
    uintptr_t end = read_only ? start + read_only->p_memsz : 0;
    bool is_protected = page >= (start & -page_size) && page < (end & -page_size);

    if (is_protected &&
        system_call(SYS_mprotect, (long)page, (long)page_size, PROT_READ | PROT_WRITE, 0))
        return;
    *slot = target;
    if (is_protected)
        system_call(SYS_mprotect, (long)page, (long)page_size, PROT_READ, 0);
}
