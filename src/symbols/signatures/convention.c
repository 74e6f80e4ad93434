/* After section 3.2.3 of the x86-64 psABI, and section 6.8 of AAPCS64. */
#include "symbols/signatures/convention.h"

#include <elf.h>

#define WORD 8
#define LONG_DOUBLE 16
#define LARGEST_IN_REGISTERS 16
#define X86_REGISTERS 6
#define ARM_REGISTERS 8
#define VECTOR_REGISTERS 8
#define LONGEST_FLOAT_AGGREGATE 4

#define X86_FIRST_VECTOR 17
#define ARM_FIRST_VECTOR 64

static const struct type_shape pointer_shape = {WORD, WORD, .integer_words = 1,
                                                .has_integers = true};

void shape_add_scalar(struct type_shape *shape, uint64_t offset, unsigned size, bool is_float)
{
    unsigned words = offset < LARGEST_IN_REGISTERS ? (size > WORD ? 3U : 1U) << offset / WORD : 0;

    shape->is_unknown |= !size || size > LONG_DOUBLE || size & (size - 1) || offset % size ||
                         (is_float && size < sizeof(float));
    shape->alignment = MAX(shape->alignment, size);
    shape->has_integers |= !is_float;
    shape->float_sizes |= is_float ? size : 0;
    *(is_float ? &shape->float_words : &shape->integer_words) |= words;
}

static unsigned words_of(const struct type_shape *shape)
{
    return (unsigned)((shape->size + WORD - 1) / WORD);
}

static struct storage lose_track(struct convention *convention)
{
    convention->is_lost = true;
    return (struct storage){STORED_NOWHERE};
}

static struct storage take(unsigned *used, unsigned count, enum storage_kind kind)
{
    *used += count;
    return (struct storage){kind, *used - count};
}

static struct storage take_stack(struct convention *convention, const struct type_shape *shape)
{
    uint64_t start = convention->stack + (shape->alignment > WORD && convention->stack % 2);

    convention->stack = start + words_of(shape);
    return (struct storage){STORED_STACK, start};
}

static struct storage place_on_x86(struct convention *convention, const struct type_shape *shape)
{
    if (shape->copying == COPYING_DOUBTFUL)
        return lose_track(convention);
    if (shape->size > LARGEST_IN_REGISTERS || shape->float_sizes == LONG_DOUBLE)
        return take_stack(convention, shape);

    unsigned integers = (unsigned)__builtin_popcount(shape->integer_words);
    unsigned floats = (unsigned)__builtin_popcount(shape->float_words & ~shape->integer_words);
    if (integers + floats != words_of(shape) || shape->float_sizes & LONG_DOUBLE)
        return lose_track(convention);

    if (convention->registers + integers <= X86_REGISTERS &&
        convention->vectors + floats <= VECTOR_REGISTERS) {
        struct storage in_vector = take(&convention->vectors, floats, STORED_VECTOR);
        struct storage in_register = take(&convention->registers, integers, STORED_REGISTER);
        return integers ? in_register : in_vector;
    }

    /* Compilers have differed on an __int128 that does not fit. */
    return shape->alignment > WORD ? lose_track(convention) : take_stack(convention, shape);
}

static struct storage place_on_arm(struct convention *convention, const struct type_shape *shape)
{
    unsigned each = shape->float_sizes;
    bool is_of_floats = !shape->has_integers && !(each & (each - 1)) &&
                        shape->size <= (uint64_t)LONGEST_FLOAT_AGGREGATE * each;

    if (!is_of_floats && shape->size > LARGEST_IN_REGISTERS)
        shape = &pointer_shape;
    if (shape->copying == COPYING_DOUBTFUL)
        return lose_track(convention);

    unsigned *used = is_of_floats ? &convention->vectors : &convention->registers;
    unsigned count = is_of_floats ? (unsigned)shape->size / each : words_of(shape);
    *used += !is_of_floats && shape->alignment > WORD && *used % 2;
    if (*used + count <= ARM_REGISTERS)
        return take(used, count, is_of_floats ? STORED_VECTOR : STORED_REGISTER);

    *used = ARM_REGISTERS;
    return take_stack(convention, shape);
}

struct storage convention_place_argument(struct convention *convention,
                                         const struct type_shape *shape)
{
    if (shape->copying == COPYING_BY_POINTER)
        shape = &pointer_shape;

    /* An empty structure takes room in some languages, and none in others. */
    if (convention->is_lost || shape->is_unknown || !shape->alignment)
        return lose_track(convention);
    if (convention->machine == EM_X86_64)
        return place_on_x86(convention, shape);
    return convention->machine == EM_AARCH64 ? place_on_arm(convention, shape)
                                             : lose_track(convention);
}

/* AArch64 has a register of its own for the pointer to a large result. */
struct storage convention_place_result(struct convention *convention,
                                       const struct type_shape *shape)
{
    bool is_large = !shape->is_unknown && shape->size > LARGEST_IN_REGISTERS;
    bool is_odd = shape->is_aggregate && shape->float_sizes & LONG_DOUBLE;

    if (convention->machine == EM_X86_64 && (is_large || shape->copying == COPYING_BY_POINTER))
        convention->registers++;
    else if (convention->machine == EM_X86_64)
        convention->is_lost = shape->is_unknown || shape->copying == COPYING_DOUBTFUL || is_odd;

    if (shape->is_unknown || shape->is_aggregate || !shape->size || shape->size > WORD)
        return (struct storage){STORED_NOWHERE};
    return (struct storage){shape->has_integers ? STORED_RESULT : STORED_VECTOR};
}

static struct type_shape shape_of(const struct parameter *parameter)
{
    struct type_shape shape = {parameter->size};

    if (parameter->size)
        shape_add_scalar(&shape, 0, parameter->size,
                         parameter->form == VALUE_FLOAT || parameter->form == VALUE_DOUBLE);
    return shape;
}

void convention_place_all(unsigned machine, struct signature *signature)
{
    struct convention convention = {machine};
    struct type_shape shape = shape_of(&signature->result);

    signature->result.storage = convention_place_result(&convention, &shape);
    vector_each(parameter, &signature->parameters) {
        shape = shape_of(parameter);
        parameter->storage = convention_place_argument(&convention, &shape);
    }
}

struct storage convention_register(unsigned machine, unsigned number)
{
    static const unsigned x86_order[X86_REGISTERS] = {5, 4, 1, 2, 8, 9}; /* rdi, rsi, rdx, rcx */
    unsigned first_vector = machine == EM_X86_64 ? X86_FIRST_VECTOR : ARM_FIRST_VECTOR;

    for (unsigned i = 0; machine == EM_X86_64 && i < X86_REGISTERS; i++) {
        if (x86_order[i] == number)
            return (struct storage){STORED_REGISTER, i};
    }
    if (machine == EM_AARCH64 && number < ARM_REGISTERS)
        return (struct storage){STORED_REGISTER, number};
    if (number - first_vector < VECTOR_REGISTERS)
        return (struct storage){STORED_VECTOR, number - first_vector};
    return (struct storage){STORED_NOWHERE};
}
