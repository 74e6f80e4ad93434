#include "symbols/signatures/dwarf_signatures.h"

#include "symbols/scopes.h"
#include "symbols/signatures/dwarf_types.h"

#include <dwarf.h>

#define WORD 8

struct unit_span {
    uint64_t start;
    uint64_t end;
    Dwarf_Die unit;
};

struct dwarf_signatures {
    const struct image *image;
    Dwarf *dwarf;
    VECTOR(struct unit_span) spans;
    struct scopes scopes;
};

/* What is known of how a function was compiled. */
struct compiled_function {
    Dwarf_Die die;
    uint64_t address;
    unsigned machine;
    die_list parameters;

    bool is_gcc;
    bool is_rust;
    bool lacks_prototype; /* so a float came as a double */
    bool is_optimised;
    bool is_conventional; /* no optimiser can have changed what it takes and returns */
};

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct unit_span *)left)->start,
                   ((const struct unit_span *)right)->start);
}

/* The Dwarf of an image's lines lacks the sections of locations. */
struct dwarf_signatures *dwarf_signatures_open(const struct image *image)
{
    Elf *elf = image->debug_elf ? image->debug_elf : image->elf;
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;

    struct dwarf_signatures *signatures = memory_new(struct dwarf_signatures);
    struct unit_span span;
    Dwarf_Addr base;

    signatures->image = image;
    signatures->dwarf = dwarf;
    for (Dwarf_CU *unit = NULL;
         !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &span.unit, NULL);) {
        for (ptrdiff_t next = 0;
             (next = dwarf_ranges(&span.unit, next, &base, &span.start, &span.end)) > 0;) {
            if (span.start && span.start < span.end)
                vector_push(&signatures->spans, span);
        }
    }
    vector_sort(&signatures->spans, compare_spans);
    return signatures;
}

static bool find_unit(const struct dwarf_signatures *signatures, uint64_t address, Dwarf_Die *unit)
{
    size_t low = vector_count_leading(each, &signatures->spans, each->start <= address);
    Dwarf_Die split;
    uint8_t type;
    if (!low || address >= signatures->spans.items[low - 1].end)
        return false;

    *unit = signatures->spans.items[low - 1].unit;
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
        type == DW_UT_skeleton && split.addr)
        *unit = split;
    return true;
}

/* A function in several parts lists the one with its entry first. */
static bool starts_at(Dwarf_Die *function, uint64_t address)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;

    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start == address;
}

static void list_parameters(Dwarf_Die *parent, die_list *found)
{
    Dwarf_Die child;

    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            vector_push(found, child);
        else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack &&
                 dwarf_tag(parent) == DW_TAG_subprogram)
            list_parameters(&child, found);
    }
}

static Dwarf_Off place_in_source(const Dwarf_Die *parameter)
{
    Dwarf_Die die = *parameter;
    Dwarf_Attribute attribute;

    dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &die);
    return dwarf_dieoffset(&die);
}

static int compare_parameters(const void *left, const void *right)
{
    return COMPARE(place_in_source(left), place_in_source(right));
}

/* With link-time optimisation, the unit that holds the code is not the one of the source. */
static Dwarf_Die source_unit_of(Dwarf_Die *function, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    Dwarf_Die found;

    return dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin) &&
                   dwarf_diecu(&origin, &found, NULL, NULL) && dwarf_hasattr(&found, DW_AT_language)
               ? found
               : *unit;
}

/* Unoptimised code keeps every parameter in its frame. */
static bool lives_in_frame(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;

    return dwarf_getlocation(dwarf_attr(parameter, DW_AT_location, &attribute), &operations,
                             &count) == 0 &&
           count &&
           (operations->atom == DW_OP_fbreg ||
            (operations->atom >= DW_OP_breg0 && operations->atom <= DW_OP_breg31));
}

static bool seems_optimised(struct compiled_function *function)
{
    vector_each(parameter, &function->parameters) {
        if (!lives_in_frame(parameter))
            return true;
    }
    return dwarf_hasattr(&function->die, DW_AT_call_all_calls) ||
           dwarf_hasattr(&function->die, DW_AT_GNU_all_call_sites) ||
           (function->is_rust && !function->parameters.count);
}

/* Whether a name has a suffix such as .isra.0. That of .lto_priv.0 only makes it unique. */
static bool is_clone(const char *name)
{
    const char *suffix = strchr(name, '.');
    const char *number = suffix ? text_after(suffix, ".lto_priv.") : NULL;

    return suffix && (!number || strchr(number, '.'));
}

static bool is_plain_c(int language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

/*
 * gcc renames a function whose parameters it changes. LLVM changes those of any that is local, and
 * may return nothing where its callers know the result, with no trace of that in the name.
 */
static void judge_function(struct compiled_function *function, Dwarf_Die *unit,
                           const struct symbol *symbol)
{
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_producer, &attribute));
    Dwarf_Die source = source_unit_of(&function->die, unit);
    int language = dwarf_srclang(&source);
    uint64_t stated = dwarf_types_number(&function->die, DW_AT_calling_convention);
    bool is_c = is_plain_c(language) || language == DW_LANG_C_plus_plus ||
                language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
                language == DW_LANG_C_plus_plus_14;

    function->is_gcc = producer && text_after(producer, "GNU ");
    function->is_rust = language == DW_LANG_Rust;
    function->lacks_prototype =
        is_plain_c(language) && !dwarf_types_flag(&function->die, DW_AT_prototyped);
    function->is_optimised = !function->is_gcc && seems_optimised(function);

    bool is_named = symbol && symbol->address == function->address;
    function->is_conventional =
        (is_c || function->is_rust) && (!stated || stated == DW_CC_normal) && is_named &&
        (function->is_gcc ? !is_clone(symbol->name)
                          : !function->is_optimised || symbol->rank > RANK_LOCAL);
}

static bool is_based_on_cfa(struct compiled_function *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;

    return dwarf_getlocation(dwarf_attr(&function->die, DW_AT_frame_base, &attribute), &operations,
                             &count) == 0 &&
           count == 1 && operations->atom == DW_OP_call_frame_cfa;
}

static struct storage decode_location(struct compiled_function *function, const Dwarf_Op *operation)
{
    int64_t offset = (int64_t)operation->number;

    if (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31)
        return convention_register(function->machine, operation->atom - DW_OP_reg0);
    if (operation->atom == DW_OP_regx && operation->number <= UINT16_MAX)
        return convention_register(function->machine, (unsigned)operation->number);
    if (operation->atom == DW_OP_fbreg && offset >= 0 && offset % WORD == 0 &&
        is_based_on_cfa(function))
        return (struct storage){STORED_STACK, (uint64_t)offset / WORD};
    return (struct storage){STORED_NOWHERE};
}

/* Several entries of a list may start there, and only the first is from before any statement. */
static struct storage location_at_entry(struct compiled_function *function, Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    Dwarf_Op *operations;
    size_t count;

    if (function->is_gcc && dwarf_hasattr(parameter, DW_AT_const_value)) {
        Dwarf_Word constant;
        if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &constant) == 0)
            return (struct storage){STORED_CONSTANT, constant};
    }
    if (!dwarf_attr(parameter, DW_AT_location, &attribute))
        return (struct storage){STORED_NOWHERE};

    for (ptrdiff_t next = 0; (next = dwarf_getlocations(&attribute, next, &base, &start, &end,
                                                        &operations, &count)) > 0;) {
        if (start == function->address || (start < function->address && function->address < end))
            return count == 1 ? decode_location(function, operations)
                              : (struct storage){STORED_NOWHERE};
    }
    return (struct storage){STORED_NOWHERE};
}

static bool is_same(struct storage a, struct storage b)
{
    return a.kind == b.kind && a.index == b.index;
}

/* Two opinions on where a parameter is. */
struct placing {
    struct storage by_convention;
    struct storage by_location;
};

/* Rust has no fixed convention, but passes scalars as C does for as long as it has only those. */
static struct storage place_by_convention(struct compiled_function *function,
                                          struct placing *placings)
{
    struct convention convention = {function->machine};
    struct type_shape shape = dwarf_types_shape(&function->die);
    struct storage result = convention_place_result(&convention, &shape);

    for (size_t i = 0; i < function->parameters.count; i++) {
        convention.is_lost |= function->is_rust && (shape.is_aggregate || shape.size > WORD);
        shape = dwarf_types_shape(&function->parameters.items[i]);
        placings[i].by_convention = convention_place_argument(&convention, &shape);
    }
    return result;
}

/* As one with the ms_abi attribute does, which gcc does not mark. */
static bool contradicts_convention(const struct placing *placings, size_t count)
{
    for (const struct placing *each = placings; each < placings + count; each++) {
        if (each->by_convention.kind && each->by_location.kind &&
            !is_same(each->by_convention, each->by_location))
            return true;
    }
    return false;
}

/* A parameter that was assigned another's value at once is said to be where that one is. */
static bool shares_location(const struct placing *placings, size_t count, size_t index)
{
    for (size_t i = 0; i < count && placings[index].by_location.kind != STORED_CONSTANT; i++) {
        if (i != index && is_same(placings[i].by_location, placings[index].by_location))
            return true;
    }
    return false;
}

static struct storage choose_storage(const struct compiled_function *function,
                                     const struct placing *placings, size_t index)
{
    const struct placing *placing = &placings[index];
    size_t count = function->parameters.count;
    struct storage nowhere = {STORED_NOWHERE};

    if (!placing->by_convention.kind)
        return shares_location(placings, count, index) ? nowhere : placing->by_location;
    if (contradicts_convention(placings, count))
        return is_same(placing->by_convention, placing->by_location) ? placing->by_location
                                                                     : nowhere;

    /* LLVM lets callers pass anything for a parameter that is not used. */
    if (function->is_optimised &&
        !dwarf_hasattr(&function->parameters.items[index], DW_AT_location))
        return nowhere;
    return placing->by_convention;
}

static struct signature *make_signature(struct compiled_function *function)
{
    struct signature *signature = memory_new(struct signature);
    size_t count = function->parameters.count;
    AUTO_FREE struct placing *placings = memory_zeroed(count + 1, sizeof(*placings));

    signature->result = dwarf_types_parameter(&function->die);
    if (function->is_conventional)
        signature->result.storage = place_by_convention(function, placings);
    for (size_t i = 0; i < count; i++)
        placings[i].by_location = location_at_entry(function, &function->parameters.items[i]);
    if (!signature->result.form)
        signature->result.storage.kind = STORED_NOWHERE;

    for (size_t i = 0; i < MIN(count, MOST_ARGUMENTS); i++) {
        struct parameter parameter = dwarf_types_parameter(&function->parameters.items[i]);

        parameter.name = text_copy(dwarf_diename(&function->parameters.items[i]));
        if (parameter.form && !(parameter.form == VALUE_FLOAT && function->lacks_prototype))
            parameter.storage = choose_storage(function, placings, i);
        signature_add(signature, parameter);
    }
    return signature;
}

struct signature *dwarf_signatures_find(struct dwarf_signatures *signatures, uint64_t address)
{
    Dwarf_Die unit;
    Dwarf_Die *die = find_unit(signatures, address, &unit)
                         ? scopes_function_at(&signatures->scopes, &unit, address)
                         : NULL;
    if (!die || !starts_at(die, address) || dwarf_srclang(&unit) == DW_LANG_Mips_Assembler)
        return NULL;

    struct compiled_function function = {*die, address, signatures->image->machine};
    list_parameters(&function.die, &function.parameters);
    judge_function(&function, &unit, symbol_table_find(&signatures->image->symbols, address));

    /* gcc lists a clone's in the order in which it changed them. */
    if (!function.is_conventional)
        vector_sort(&function.parameters, compare_parameters);

    /* With -g1, every function looks like that. */
    bool says_nothing = function.lacks_prototype && !function.parameters.count &&
                        !dwarf_hasattr_integrate(die, DW_AT_type);
    struct signature *signature = says_nothing ? NULL : make_signature(&function);
    vector_free(&function.parameters);
    return signature;
}

void dwarf_signatures_close(struct dwarf_signatures *signatures)
{
    if (!signatures)
        return;

    scopes_free(&signatures->scopes);
    vector_free(&signatures->spans);
    dwarf_end(signatures->dwarf);
    free(signatures);
}
