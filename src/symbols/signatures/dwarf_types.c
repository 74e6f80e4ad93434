#include "symbols/signatures/dwarf_types.h"

#include <dwarf.h>

#define POINTER_SIZE 8
#define LARGEST_SHAPE (1U << 24)

/* Types can be damaged, and so refer to themselves. */
#define MOST_STEPS 4096
#define DEEPEST_NESTING 32

/* Further elements of an array change no convention's mind. */
#define MOST_ELEMENTS 16

struct shape_walk {
    struct type_shape shape;
    unsigned steps;
    unsigned depth;
};

uint64_t dwarf_types_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

bool dwarf_types_flag(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    bool flag;

    return dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) == 0 && flag;
}

/* Without typedefs and qualifiers. Returns false for void, and for what cannot be read. */
static bool find_type(Dwarf_Die *owner, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;

    if (!dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), type) ||
        dwarf_peel_type(type, type) != 0)
        return false;
    return !dwarf_attr(type, DW_AT_signature, &attribute) || dwarf_formref_die(&attribute, type);
}

static bool is_pointer(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);

    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;

    if (is_pointer(type))
        return POINTER_SIZE;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static bool is_named(Dwarf_Die *die, const char *name)
{
    return dwarf_diename(die) && strcmp(dwarf_diename(die), name) == 0;
}

static void walk_type(struct shape_walk *walk, Dwarf_Die *owner, uint64_t offset);

static void walk_base(struct shape_walk *walk, Dwarf_Die *type, uint64_t offset)
{
    uint64_t size = size_of(type);
    uint64_t encoding = dwarf_types_number(type, DW_AT_encoding);
    bool is_float = encoding == DW_ATE_float;
    bool is_integer = encoding == DW_ATE_boolean || encoding == DW_ATE_UTF ||
                      (encoding >= DW_ATE_signed && encoding <= DW_ATE_unsigned_char);

    walk->shape.is_unknown |=
        is_float ? size > sizeof(double) && !is_named(type, "long double") : !is_integer;
    shape_add_scalar(&walk->shape, offset, (unsigned)MIN(size, LARGEST_SHAPE), is_float);
}

static void walk_array(struct shape_walk *walk, Dwarf_Die *array, uint64_t offset)
{
    Dwarf_Die element;
    uint64_t size = size_of(array);
    uint64_t each = find_type(array, &element) ? size_of(&element) : 0;

    walk->shape.is_unknown |= !size || !each || dwarf_hasattr(array, DW_AT_GNU_vector);
    for (uint64_t i = 0; each && i < MIN(size / each, MOST_ELEMENTS); i++)
        walk_type(walk, array, offset + i * each);
}

static void walk_member(struct shape_walk *walk, Dwarf_Die *member, uint64_t offset)
{
    offset += dwarf_types_number(member, DW_AT_data_member_location);
    walk->shape.is_unknown |= dwarf_hasattr(member, DW_AT_alignment);

    if (dwarf_hasattr(member, DW_AT_virtuality)) {
        walk->shape.copying = COPYING_BY_POINTER;
    } else if (dwarf_hasattr(member, DW_AT_bit_size)) {
        Dwarf_Die type;
        uint64_t size = find_type(member, &type) ? size_of(&type) : 0;

        offset += dwarf_types_number(member, DW_AT_data_bit_offset) / 8;
        shape_add_scalar(&walk->shape, size ? offset - offset % size : 0,
                         (unsigned)MIN(size, LARGEST_SHAPE), false);
    } else {
        walk_type(walk, member, offset);
    }
}

/* Before version 5, DWARF need not tell one that is defaulted. */
static bool is_own_destructor(Dwarf_Die *method)
{
    const char *name = dwarf_diename(method);
    Dwarf_Half version = 0;

    dwarf_cu_info(method->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    return name && *name == '~' && version >= 5 && !dwarf_hasattr(method, DW_AT_artificial) &&
           !dwarf_hasattr(method, DW_AT_defaulted) && !dwarf_hasattr(method, DW_AT_deleted);
}

/* gcc does not say how a class is copied. Constructors and destructors have no result. */
static enum copying copying_with(Dwarf_Die *child)
{
    if (dwarf_tag(child) == DW_TAG_member && dwarf_types_flag(child, DW_AT_artificial))
        return COPYING_DOUBTFUL;
    if (dwarf_tag(child) != DW_TAG_subprogram || dwarf_hasattr(child, DW_AT_type))
        return COPYING_PLAIN;
    return is_own_destructor(child) ? COPYING_BY_POINTER : COPYING_DOUBTFUL;
}

static void walk_structure(struct shape_walk *walk, Dwarf_Die *type, uint64_t offset)
{
    uint64_t stated = dwarf_types_number(type, DW_AT_calling_convention);
    struct type_shape *shape = &walk->shape;
    Dwarf_Die child;

    shape->is_unknown |=
        dwarf_hasattr(type, DW_AT_declaration) || dwarf_hasattr(type, DW_AT_alignment);
    if (stated == DW_CC_pass_by_reference)
        shape->copying = COPYING_BY_POINTER;

    for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        shape->is_unknown |= tag == DW_TAG_variant_part;
        if (!stated)
            shape->copying = MAX(shape->copying, copying_with(&child));
        if ((tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration)) ||
            tag == DW_TAG_inheritance)
            walk_member(walk, &child, offset);
    }
}

static void walk_type(struct shape_walk *walk, Dwarf_Die *owner, uint64_t offset)
{
    Dwarf_Die type;
    if (++walk->steps > MOST_STEPS || walk->depth > DEEPEST_NESTING || !find_type(owner, &type)) {
        walk->shape.is_unknown = true;
        return;
    }

    int tag = dwarf_tag(&type);
    walk->depth++;
    if (is_pointer(&type) || tag == DW_TAG_enumeration_type)
        shape_add_scalar(&walk->shape, offset, (unsigned)MIN(size_of(&type), LARGEST_SHAPE), false);
    else if (tag == DW_TAG_base_type)
        walk_base(walk, &type, offset);
    else if (tag == DW_TAG_array_type)
        walk_array(walk, &type, offset);
    else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type)
        walk_structure(walk, &type, offset);
    else
        walk->shape.is_unknown = true;
    walk->depth--;
}

static bool is_void(Dwarf_Die *owner)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;

    return !dwarf_attr_integrate(owner, DW_AT_type, &attribute) ||
           (dwarf_formref_die(&attribute, &type) && dwarf_peel_type(&type, &type) == 1);
}

struct type_shape dwarf_types_shape(Dwarf_Die *owner)
{
    struct shape_walk walk = {0};
    Dwarf_Die type;
    if (!find_type(owner, &type))
        return (struct type_shape){.is_unknown = !is_void(owner)};

    int tag = dwarf_tag(&type);
    walk_type(&walk, owner, 0);
    walk.shape.size = size_of(&type);
    walk.shape.is_unknown |= walk.shape.size > LARGEST_SHAPE;
    walk.shape.is_aggregate =
        !is_pointer(&type) && tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type;
    return walk.shape;
}

static enum value_form form_of_base(Dwarf_Die *type)
{
    switch (dwarf_types_number(type, DW_AT_encoding)) {
    case DW_ATE_boolean:
        return VALUE_BOOLEAN;
    case DW_ATE_float:
        return size_of(type) == sizeof(float)    ? VALUE_FLOAT
               : size_of(type) == sizeof(double) ? VALUE_DOUBLE
                                                 : VALUE_UNKNOWN;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return is_named(type, "char") ? VALUE_CHARACTER : VALUE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return VALUE_UNSIGNED;
    default:
        return VALUE_UNKNOWN;
    }
}

static void take_enumerators(struct parameter *parameter, Dwarf_Die *type)
{
    Dwarf_Die child;

    parameter->form = find_type(type, &child) ? form_of_base(&child) : VALUE_SIGNED;
    for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child))
            vector_push(&parameter->enumerators,
                        (struct enumerator){text_copy(dwarf_diename(&child)),
                                            dwarf_types_number(&child, DW_AT_const_value)});
    }
}

struct parameter dwarf_types_parameter(Dwarf_Die *owner)
{
    struct parameter parameter = {0};
    Dwarf_Die type;
    Dwarf_Die target;
    if (!find_type(owner, &type) || !size_of(&type) || size_of(&type) > sizeof(uint64_t))
        return parameter;

    parameter.size = (unsigned)size_of(&type);
    if (is_pointer(&type))
        parameter.form = VALUE_POINTER;
    else if (dwarf_tag(&type) == DW_TAG_base_type)
        parameter.form = form_of_base(&type);
    else if (dwarf_tag(&type) == DW_TAG_enumeration_type)
        take_enumerators(&parameter, &type);

    if (dwarf_tag(&type) == DW_TAG_pointer_type && find_type(&type, &target) &&
        is_named(&target, "char") && size_of(&target) == 1)
        parameter.pointee = POINTEE_STRING;
    return parameter;
}
