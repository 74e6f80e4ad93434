#include "symbols/lines.h"

#include "base/map.h"
#include "base/vector.h"
#include "symbols/debug_sections.h"
#include "symbols/scopes.h"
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
    struct scopes scopes;
    struct map inlined; /* from where its definition's DIE lies to a struct inlined */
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

/* With link-time optimisation, it is in another unit than the call. */
static char *file_of_definition(Dwarf_Die *definition)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Half version;
    Dwarf_Die unit;
    if (dwarf_formudata(dwarf_attr_integrate(definition, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL))
        return NULL;

    /* libdw takes DWARF 5's file 0 for no file. */
    Dwarf_Files *files;
    const char *file = (index || version >= 5) && dwarf_getsrcfiles(&unit, &files, NULL) == 0
                           ? dwarf_filesrc(files, index, NULL, NULL)
                           : NULL;
    return file ? full_path(&unit, file) : NULL;
}

/* Null if it has no name. */
static const struct inlined *describe_inlined(struct lines *lines, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin))
        origin = *call;

    struct inlined *inlined = map_get_pointer(&lines->inlined, (uintptr_t)origin.addr);
    if (inlined)
        return inlined;

    const char *name =
        dwarf_formstring(dwarf_attr_integrate(&origin, DW_AT_linkage_name, &attribute));
    if (!name && !(name = dwarf_diename(&origin)))
        return NULL;

    int line = 0;
    dwarf_decl_line(&origin, &line);
    inlined = memory_new(struct inlined);
    *inlined = (struct inlined){name, {file_of_definition(&origin), (uint32_t)MAX(line, 0)}};
    map_put(&lines->inlined, (uintptr_t)origin.addr, (uintptr_t)inlined);
    return inlined;
}

void lines_inlined_at(struct lines *lines, uint64_t address, inlined_list *found)
{
    Dwarf_Die *unit = find_unit(lines, address, &(Dwarf_Die){0});
    AUTO_FREE die_list calls = {0};
    Dwarf_Die split;
    uint8_t type;
    if (!unit)
        return;

    /* With -gsplit-dwarf, the functions are in another file. */
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
        type == DW_UT_skeleton && split.addr)
        unit = &split;

    scopes_inlined_at(&lines->scopes, unit, address, &calls);
    for (size_t i = 0; i < MIN(calls.count, MOST_INLINED); i++) {
        const struct inlined *inlined = describe_inlined(lines, &calls.items[i]);
        if (inlined)
            vector_push(found, inlined);
    }
}

static bool find_child(Dwarf_Die *parent, int tag, const char *name, Dwarf_Die *child)
{
    for (int status = dwarf_child(parent, child); status == 0;
         status = dwarf_siblingof(child, child)) {
        const char *own = dwarf_tag(child) == tag ? dwarf_diename(child) : NULL;
        if (own && strcmp(own, name) == 0 && !dwarf_hasattr(child, DW_AT_declaration))
            return true;
    }
    return false;
}

bool lines_find_member(struct lines *lines, const char *tag, const char *member,
                       struct member_place *place)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die root, structure, found, type;
    Dwarf_Attribute attribute;
    Dwarf_Word offset, size;

    while (dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        if (root.addr && find_child(&root, DW_TAG_structure_type, tag, &structure) &&
            find_child(&structure, DW_TAG_member, member, &found) &&
            dwarf_formudata(dwarf_attr(&found, DW_AT_data_member_location, &attribute), &offset) ==
                0 &&
            dwarf_formref_die(dwarf_attr(&found, DW_AT_type, &attribute), &type) &&
            dwarf_aggregate_size(&type, &size) == 0) {
            *place = (struct member_place){offset, size};
            return true;
        }
    }
    return false;
}

bool lines_cover(struct lines *lines, uint64_t address)
{
    return find_unit(lines, address, &(Dwarf_Die){0});
}

bool lines_rule_out_inlining(struct lines *lines, uint64_t address)
{
    Dwarf_Die *unit = find_unit(lines, address, &(Dwarf_Die){0});
    if (!unit || dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name))
        return false;

    AUTO_FREE inlined_list found = {0};
    lines_inlined_at(lines, address, &found);
    return !found.count;
}

void inlined_map_free(struct map *descriptions)
{
    map_each(slot, descriptions)
        free(((struct inlined *)(uintptr_t)slot->value)->place.file);
    map_free_with_values(descriptions);
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;

    scopes_free(&lines->scopes);
    inlined_map_free(&lines->inlined);
    dwarf_end(lines->dwarf);
    debug_sections_close(&lines->inflated);
    vector_free(&lines->ranges);
    map_free(&lines->units_read);
    map_free(&lines->functions);
    free(lines);
}
