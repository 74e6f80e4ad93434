#include "symbols/overlap.h"

#include "base/map.h"
#include "symbols/names.h"
#include "symbols/sections.h"

#include <elfutils/libdw.h>

/* Of a recording's functions. Each takes a search through all of an image's symbols. */
#define MOST_COMPARED 256

/* Assembly may have a second entry within a function, so one start in this many may be astray. */
#define STARTS_PER_STRAY 10

/* One image's side of a comparison. */
struct overlap_side {
    const struct image *image;
    uint64_t distance; /* to the other's addresses */
    struct map names;  /* of all its symbols, by key_of() */
};

/* Tools differ on whether a Thumb function's address is odd. */
static uint64_t even(uint64_t address)
{
    return address & ~UINT64_C(1);
}

/* Without a version, which `nm` prints after the name. */
static uint64_t key_of(const char *name, uint64_t address)
{
    AUTO_FREE char *plain = text_copy_bytes(name, strcspn(name, "@"));
    return map_key_of_text(map_key_of_text(0, plain) + even(address), plain);
}

static bool is_mangled(const char *name)
{
    return text_after(name, "_Z") || text_after(name, "_R");
}

static bool other_knows(const struct overlap_side *ours, const struct symbol *symbol,
                        struct overlap_side *theirs)
{
    if (!theirs->names.count) {
        vector_each(each, &theirs->image->named)
            map_put(&theirs->names, key_of(each->name, each->address), 1);
    }
    return map_get(&theirs->names, key_of(symbol->name, symbol->address + ours->distance));
}

static bool code_differs(const struct overlap_side *ours, const struct symbol *symbol,
                         const struct overlap_side *theirs)
{
    struct bytes own = image_code_at(ours->image, symbol->address);
    struct bytes other = image_code_at(theirs->image, symbol->address + ours->distance);
    size_t size = MIN(MIN(bytes_left(&own), bytes_left(&other)), symbol->size);

    return size && !ours->distance && memcmp(own.next, other.next, size) != 0;
}

/*
 * Whether one of our symbols starts within one of theirs that is something else. Aliases, labels
 * within a function and lists that leave symbols out all have a name in common there.
 */
static bool intrudes(struct overlap_side *ours, struct overlap_side *theirs)
{
    vector_each(symbol, &ours->image->symbols) {
        uint64_t address = symbol->address + ours->distance;
        const struct symbol *other = symbol_table_find(&theirs->image->symbols, address);
        if (!other)
            continue;
        if (code_differs(ours, symbol, theirs))
            return true;

        bool is_demangled = even(other->address) == even(address) &&
                            is_mangled(symbol->name) != is_mangled(other->name);
        if (!is_demangled && !other_knows(ours, symbol, theirs) &&
            !other_knows(theirs, other, ours))
            return true;
    }
    return false;
}

bool images_conflict(const struct image *first, const struct image *second, uint64_t distance)
{
    if (!distance && first->build_id.size && build_id_equal(&first->build_id, &second->build_id))
        return false;

    struct overlap_side one = {first, distance};
    struct overlap_side two = {second, -distance};
    bool is_in_second = intrudes(&one, &two);
    bool is_in_first = intrudes(&two, &one);
    map_free(&one.names);
    map_free(&two.names);

    /* A list's symbol runs on to the next, perhaps across all of another image. */
    return (is_in_second && (second->elf || is_in_first)) || (is_in_first && first->elf);
}

/* A function's first unwinding rule begins where it does. */
static bool is_astray(const struct image *binary, Dwarf_CFI *rules, uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Addr start = address;

    /* Some code has no rules, and a linker's mark may stand just past the end of a section. */
    if (dwarf_cfi_addrframe(rules, address, &frame) != 0)
        return !image_has_code_at(binary, address) && !image_has_code_at(binary, address - 1);

    dwarf_frame_info(frame, &start, NULL, NULL);
    free(frame);
    return even(start) != even(address);
}

bool list_starts_elsewhere(const struct image *list, const struct image *binary)
{
    Dwarf_CFI *rules =
        section_find(binary->elf, ".eh_frame") ? dwarf_getcfi_elf(binary->elf) : NULL;
    size_t starts = 0;
    size_t strays = 0;
    if (!rules)
        return false;

    /* A local symbol may be a label, and a weak one may be data. */
    vector_each(symbol, &list->symbols) {
        if (symbol->rank == RANK_GLOBAL) {
            starts++;
            strays += is_astray(binary, rules, symbol->address);
        }
    }
    dwarf_cfi_end(rules);
    return strays * STARTS_PER_STRAY > starts;
}

/* A recording has demangled names, and may have chosen another alias. */
static bool contradicts(const struct image *image, const struct function *function)
{
    bool is_known = false;

    for (size_t i = 0; !is_known && i < image->named.count; i++) {
        const struct symbol *alias = &image->named.items[i];
        if (even(alias->address) != even(function->address))
            continue;

        AUTO_FREE char *name = name_demangle(alias->name);
        name[strcspn(name, "@")] = '\0';
        is_known = strcmp(name, function->name) == 0;
    }
    return !is_known;
}

/* A list may leave functions out, as `nm -g` does, and then the one before runs on over them. */
static bool may_be_left_out(const struct image *image, const struct symbol *symbol,
                            const struct function *function)
{
    return !image->elf && even(symbol->address) != even(function->address) &&
           !image_has_symbol(image, function->name);
}

const struct function *image_find_misfit(const struct image *image, const struct catalog *catalog,
                                         uint32_t module)
{
    const struct function *doubtful = NULL;
    bool has_match = false;
    size_t compared = 0;

    vector_each(function, &catalog->functions) {
        const struct symbol *symbol = symbol_table_find(&image->symbols, function->address);
        bool is_relevant = module == NO_MODULE || function->module == module;
        if (!symbol || !is_relevant || !function->name || !function->address ||
            function->is_inferred || strchr(function->name, '@'))
            continue;

        if (!contradicts(image, function))
            has_match = true;
        else if (may_be_left_out(image, symbol, function))
            doubtful = function;
        else
            return function;
        if (++compared == MOST_COMPARED)
            break;
    }
    return has_match ? NULL : doubtful;
}
