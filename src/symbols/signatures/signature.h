/* What a function takes and returns, and where those values lie as it starts and as it ends. */
#ifndef SYMBOLS_SIGNATURES_SIGNATURE_H
#define SYMBOLS_SIGNATURES_SIGNATURE_H

#include "base/vector.h"
#include "model/value.h"

enum storage_kind {
    STORED_NOWHERE,  /* or not surely anywhere */
    STORED_REGISTER, /* counted in the order of the calling convention */
    STORED_VECTOR,
    STORED_STACK,    /* in words from the first argument that is passed there */
    STORED_RESULT,   /* the register of results that are no floats */
    STORED_CONSTANT, /* the compiler made this copy of the function for one value */
};

struct storage {
    enum storage_kind kind;
    uint64_t index; /* or the constant */
};

/* What is read through a pointer. Only system calls have the last two. */
enum pointee {
    POINTEE_NONE,
    POINTEE_STRING,
    POINTEE_ADDRESS, /* of a socket; the next argument is its size */
    POINTEE_PEER,    /* likewise, but the call fills it in, and the next points to its size */
};

struct enumerator {
    char *name;
    uint64_t bits;
};

struct parameter {
    char *name; /* null for a result */
    enum value_form form;
    unsigned size; /* in bytes */
    enum pointee pointee;
    VECTOR(struct enumerator) enumerators;
    struct storage storage;
};

struct signature {
    VECTOR(struct parameter) parameters; /* at most MOST_ARGUMENTS */
    struct parameter result;
};

/* Parses "(int fd, str path) long", and leaves everything stored nowhere. Null on failure. */
struct signature *signature_parse(const char *text, struct error *error);

/* A table's entries are like "close(fd fd) int", and it ends with null. Null if it has no such. */
struct signature *signature_from_table(const char *const *table, const char *name);

/* Of a function of the C library, by any of its usual names; or null. */
struct signature *signature_of_libc(const char *name);

/* Takes over the parameter. One with no name gets "arg1" and so on. */
void signature_add(struct signature *signature, struct parameter parameter);

void signature_free(struct signature *signature);

/* From the whole of its register or stack slot. It refers to the parameter's texts. */
struct value parameter_value(const struct parameter *parameter, uint64_t bits);

#endif
