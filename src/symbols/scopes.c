#include "symbols/scopes.h"

#include <dwarf.h>

#define DEEPEST_NESTING 256

struct scope_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

/* A unit's functions, by address; or a function's inlined calls, each before those inside it. */
struct scope_index {
    VECTOR(struct scope_range) ranges;
    bool has_nested; /* of a unit: also the functions inside types and other functions */
};

static void add_ranges(struct scope_index *index, Dwarf_Die *die)
{
    struct scope_range range = {.die = *die};
    Dwarf_Addr base;

    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;) {
        if (range.start < range.end)
            vector_push(&index->ranges, range);
    }
}

static bool may_hold_functions(int tag, bool has_nested)
{
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
        return has_nested;
    default:
        return false;
    }
}

static void add_functions(struct scope_index *index, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;

    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(index, &die);
        if (may_hold_functions(tag, index->has_nested) && depth < DEEPEST_NESTING)
            add_functions(index, &die, depth + 1);
    }
}

static void add_calls(struct scope_index *index, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;

    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            add_ranges(index, &die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            depth < DEEPEST_NESTING)
            add_calls(index, &die, depth + 1);
    }
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct scope_range *)left)->start,
                   ((const struct scope_range *)right)->start);
}

static void index_unit(struct scope_index *index, Dwarf_Die *unit)
{
    index->ranges.count = 0;
    add_functions(index, unit, 0);
    vector_sort(&index->ranges, compare_ranges);
}

static struct scope_index *index_of(struct scopes *scopes, Dwarf_Die *die, bool is_unit)
{
    struct scope_index *index = map_get_pointer(&scopes->by_die, (uintptr_t)die->addr);
    if (index)
        return index;

    index = memory_new(struct scope_index);
    if (is_unit)
        index_unit(index, die);
    else
        add_calls(index, die, 0);
    map_put(&scopes->by_die, (uintptr_t)die->addr, (uintptr_t)index);
    return index;
}

static Dwarf_Die *find_function(struct scope_index *index, uint64_t address)
{
    size_t low = vector_count_leading(each, &index->ranges, each->start <= address);
    struct scope_range *range = low ? &index->ranges.items[low - 1] : NULL;

    return range && address < range->end ? &range->die : NULL;
}

Dwarf_Die *scopes_function_at(struct scopes *scopes, Dwarf_Die *unit, uint64_t address)
{
    struct scope_index *functions = index_of(scopes, unit, true);
    Dwarf_Die *function = find_function(functions, address);

    /* gcc keeps a lambda inside its function, and rustc a method inside its type. */
    if (!function && !functions->has_nested) {
        functions->has_nested = true;
        index_unit(functions, unit);
        function = find_function(functions, address);
    }
    return function;
}

void scopes_inlined_at(struct scopes *scopes, Dwarf_Die *unit, uint64_t address, die_list *found)
{
    Dwarf_Die *function = scopes_function_at(scopes, unit, address);
    if (!function)
        return;

    const struct scope_index *calls = index_of(scopes, function, false);
    vector_each(range, &calls->ranges) {
        if (range->start <= address && address < range->end)
            vector_push(found, range->die);
    }
}

void scopes_free(struct scopes *scopes)
{
    map_each(slot, &scopes->by_die)
        vector_free(&((struct scope_index *)(uintptr_t)slot->value)->ranges);
    map_free_with_values(&scopes->by_die);
}
