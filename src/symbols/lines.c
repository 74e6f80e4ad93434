#include "symbols/lines.h"

#include "base/map.h"
#include "base/vector.h"
#include "symbols/debug_sections.h"
#include "symbols/sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct unit_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Off unit; /* of its DIE */
};

struct lines {
    struct debug_sections inflated;
    Dwarf *dwarf;
    VECTOR(struct unit_range) ranges;
    struct map units_read;
    struct map functions; /* from an address to the offset of its function's DIE */
};

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct unit_range *)left)->start,
                   ((const struct unit_range *)right)->start);
}

/* Takes one unit's set from .debug_aranges, unless it is of an unusual kind. */
static void take_listed_ranges(struct lines *lines, struct bytes set, struct map *listed)
{
    uint64_t version = bytes_fixed(&set, 2);
    uint64_t offset = bytes_fixed(&set, 4);
    size_t address_size = bytes_fixed(&set, 1);
    uint64_t segment_size = bytes_fixed(&set, 1);
    size_t header_size;
    Dwarf_Off next;
    if (!bytes_take(&set, 4) || version != 2 || segment_size ||
        (address_size != 4 && address_size != 8) ||
        dwarf_nextcu(lines->dwarf, offset, &next, &header_size, NULL, NULL, NULL) != 0)
        return;

    map_put(listed, offset, true);
    while (bytes_left(&set) >= 2 * address_size) {
        uint64_t start = bytes_fixed(&set, address_size);
        uint64_t size = bytes_fixed(&set, address_size);
        if (size)
            vector_push(&lines->ranges,
                        (struct unit_range){start, start + size, offset + header_size});
    }
}

static void take_own_ranges(struct lines *lines, Dwarf_Off offset)
{
    struct unit_range range = {.unit = offset};
    Dwarf_Die unit;
    Dwarf_Addr base;
    if (!dwarf_offdie(lines->dwarf, offset, &unit))
        return;

    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&unit, next, &base, &range.start, &range.end)) > 0;)
        vector_push(&lines->ranges, range);
}

/* Asking each unit is slow where there are thousands, but clang lists none in .debug_aranges. */
static void find_ranges(struct lines *lines, struct bytes table)
{
    AUTO_FREE struct map listed = {0};
    while (bytes_left(&table) && !table.failed) {
        uint64_t size = bytes_fixed(&table, 4);
        const uint8_t *set = bytes_take(&table, size);
        if (set)
            take_listed_ranges(lines, bytes_over(set, size), &listed);
    }

    size_t header_size;
    for (Dwarf_Off offset = 0, next;
         dwarf_nextcu(lines->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        if (!map_get(&listed, offset))
            take_own_ranges(lines, offset + header_size);
    }
    vector_sort(&lines->ranges, compare_ranges);
}

struct lines *lines_open(Elf *elf)
{
    struct lines *lines = memory_new(struct lines);

    lines->inflated = debug_sections_open(elf);
    elf = lines->inflated.elf ? lines->inflated.elf : elf;
    lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!lines->dwarf) {
        lines_close(lines);
        return NULL;
    }
    find_ranges(lines, section_bytes(elf, ".debug_aranges"));
    return lines;
}

/* Returns `unit`, or null. */
static Dwarf_Die *find_unit(struct lines *lines, uint64_t address, Dwarf_Die *unit)
{
    size_t low = vector_count_leading(each, &lines->ranges, each->start <= address);

    const struct unit_range *range = low ? &lines->ranges.items[low - 1] : NULL;
    return range && address < range->end ? dwarf_offdie(lines->dwarf, range->unit, unit) : NULL;
}

/* Not dwarf_getfuncs(), which visits every variable and block of every function. */
static void index_functions(struct lines *lines, Dwarf_Die *parent, unsigned depth)
{
    const unsigned deepest_namespace = 32;
    Dwarf_Die die;

    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_namespace && depth < deepest_namespace)
            index_functions(lines, &die, depth + 1);
        if (tag != DW_TAG_subprogram)
            continue;

        Dwarf_Addr base;
        Dwarf_Addr start;
        Dwarf_Addr stop;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &stop)) > 0;)
            map_put(&lines->functions, start, dwarf_dieoffset(&die));
    }
}

static char *full_path(Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

    if (strncmp(file, "./", 2) == 0)
        file += 2;
    return *file == '/' || !directory || *directory != '/' ? text_copy(file)
                                                           : text_format("%s/%s", directory, file);
}

struct source_place lines_of_function(struct lines *lines, uint64_t address)
{
    Dwarf_Die *unit = find_unit(lines, address, &(Dwarf_Die){0});
    if (!unit)
        return (struct source_place){0};

    if (!map_get(&lines->units_read, dwarf_dieoffset(unit))) {
        map_put(&lines->units_read, dwarf_dieoffset(unit), true);
        index_functions(lines, unit, 0);
    }

    const char *file = NULL;
    int line = 0;
    Dwarf_Die function;
    Dwarf_Off offset = map_get(&lines->functions, address);
    if (offset && dwarf_offdie(lines->dwarf, offset, &function)) {
        file = dwarf_decl_file(&function);
        dwarf_decl_line(&function, &line);
    }

    /* Assembly has no DIE, and libdw takes DWARF 5's file 0 for no file. */
    Dwarf_Line *row = file && line ? NULL : dwarf_getsrc_die(unit, address);
    if (row && !file)
        file = dwarf_linesrc(row, NULL, NULL);
    if (row && !line)
        dwarf_lineno(row, &line);

    return (struct source_place){file ? full_path(unit, file) : NULL, (uint32_t)MAX(line, 0)};
}

struct source_place lines_at(struct lines *lines, uint64_t address)
{
    Dwarf_Die *unit = find_unit(lines, address, &(Dwarf_Die){0});
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    int line = 0;

    if (!file || dwarf_lineno(row, &line) != 0 || line <= 0)
        return (struct source_place){0};
    return (struct source_place){full_path(unit, file), (uint32_t)line};
}

static void add_inlined(Dwarf_Die *die, inlined_list *found)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name && !(name = dwarf_diename(die)))
        return;

    /* With link-time optimisation, the definition is in another unit. */
    Dwarf_Die origin;
    Dwarf_Die unit;
    if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
        origin = *die;

    int line = 0;
    const char *file = dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_decl_file(&origin) : NULL;
    dwarf_decl_line(&origin, &line);
    vector_push(found, (struct inlined){
                           name, {file ? full_path(&unit, file) : NULL, (uint32_t)MAX(line, 0)}});
}

/* Returns true once it has found the scope that holds the address. */
static bool descend(Dwarf_Die *parent, uint64_t address, unsigned depth, inlined_list *found)
{
    Dwarf_Die die;

    for (int end = dwarf_child(parent, &die); !end && depth < MOST_INLINED;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
                        tag == DW_TAG_lexical_block;

        if (tag == DW_TAG_namespace && descend(&die, address, depth + 1, found))
            return true;
        if (!is_scope || dwarf_haspc(&die, address) != 1)
            continue;

        if (tag == DW_TAG_inlined_subroutine)
            add_inlined(&die, found);
        descend(&die, address, depth + 1, found);
        return true;
    }
    return false;
}

void lines_inlined_at(struct lines *lines, uint64_t address, inlined_list *found)
{
    Dwarf_Die *unit = find_unit(lines, address, &(Dwarf_Die){0});

    if (unit)
        descend(unit, address, 0, found);
}

bool lines_rule_out_inlining(struct lines *lines, uint64_t address)
{
    Dwarf_Die *unit = find_unit(lines, address, &(Dwarf_Die){0});
    if (!unit || dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name))
        return false;

    AUTO_FREE inlined_list found = {0};
    descend(unit, address, 0, &found);
    vector_each(function, &found)
        free(function->place.file);
    return !found.count;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;

    dwarf_end(lines->dwarf);
    debug_sections_close(&lines->inflated);
    vector_free(&lines->ranges);
    map_free(&lines->units_read);
    map_free(&lines->functions);
    free(lines);
}
