/* Where the calling conventions of x86-64 (System V) and AArch64 put each value. */
#ifndef SYMBOLS_SIGNATURES_CONVENTION_H
#define SYMBOLS_SIGNATURES_CONVENTION_H

#include "symbols/signatures/signature.h"

/* C++ passes a class by a hidden pointer if copying or destroying it takes code. */
enum copying {
    COPYING_PLAIN,
    COPYING_DOUBTFUL,
    COPYING_BY_POINTER,
};

/* What the conventions ask about a type. All zero is void. */
struct type_shape {
    uint64_t size;
    unsigned alignment;
    bool is_aggregate;
    bool is_unknown; /* or unusual, as a vector or a packed structure is */
    enum copying copying;

    unsigned integer_words; /* a bit for each of its first two words that holds one */
    unsigned float_words;
    bool has_integers;
    unsigned float_sizes; /* the union of those that occur: 4, 8, and 16 for a long double */
};

/* Notes a number or a pointer in it. */
void shape_add_scalar(struct type_shape *shape, uint64_t offset, unsigned size, bool is_float);

/* How far a call's arguments have got. */
struct convention {
    unsigned machine; /* as in an ELF header */
    unsigned registers;
    unsigned vectors;
    uint64_t stack;
    bool is_lost; /* some type was in doubt, and so is the place of all that follows */
};

/* Comes first. Returns where a result that is a plain scalar lies. */
struct storage convention_place_result(struct convention *convention,
                                       const struct type_shape *shape);

/* Where the next argument starts. */
struct storage convention_place_argument(struct convention *convention,
                                         const struct type_shape *shape);

/* For a signature that was parsed, all of whose types are plain. */
void convention_place_all(unsigned machine, struct signature *signature);

/* A register by its number in DWARF; nowhere if no argument is passed in it. */
struct storage convention_register(unsigned machine, unsigned number);

#endif
