/*
 * A call's arguments and its result. A DETAIL_ARGUMENTS or a DETAIL_RETURNED holds them whole, with
 * their names, and refers to nothing in the catalog. So whatever keeps an event keeps its values.
 */
#ifndef MODEL_VALUE_H
#define MODEL_VALUE_H

#include "model/detail.h"

#include <stdbool.h>

#define MOST_ARGUMENTS 16

/* What a value's bits mean. These numbers are stored in recordings. */
enum value_form {
    VALUE_UNKNOWN, /* its place was not sure, or its type is not one that is shown */
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_HEXADECIMAL,
    VALUE_OCTAL,
    VALUE_POINTER,
    VALUE_BOOLEAN,
    VALUE_CHARACTER,
    VALUE_FLOAT,
    VALUE_DOUBLE,

    /* These have a text too. */
    VALUE_STRING,
    VALUE_CUT_STRING, /* only its start */
    VALUE_LABELLED,   /* an enumerator, or a socket's address */
    VALUE_FORMS,
};

/* Neither text ends with a NUL. */
struct value {
    enum value_form form;
    uint64_t bits;
    const char *name;
    size_t name_length;
    const char *text;
    size_t text_length;
};

/* Each value takes these in its detail. The detail's text is each one's name and text in turn. */
enum value_field {
    VALUE_FIELD_FORM,
    VALUE_FIELD_BITS,
    VALUE_FIELD_NAME_LENGTH,
    VALUE_FIELD_TEXT_LENGTH,
    VALUE_FIELDS,
};

struct value_builder {
    struct detail detail;
    size_t text_length;
    uint64_t fields[MOST_ARGUMENTS * VALUE_FIELDS];
    char text[DETAIL_LONGEST_TEXT + 1];
};

void value_builder_start(struct value_builder *builder, enum detail_type type);

/* Copies the texts, which hold no NUL. A value for which there is no room is left out. */
void value_builder_add(struct value_builder *builder, struct value value);

/* Start with only the detail set. It may be null, or of a type that has no values. */
struct value_reader {
    const struct detail *detail;
    size_t field;
    size_t offset;
};

/* Returns false at the end, and where the detail stops making sense. */
bool value_next(struct value_reader *reader, struct value *value);

/* Of a VALUE_FLOAT or a VALUE_DOUBLE. */
double value_real(const struct value *value);

/* As C would write it; "?" if it is unknown. The caller frees it. */
char *value_describe(const struct value *value);

/* `(fd=3, path="a")` for arguments, "= 3" for a result, or else null. The caller frees it. */
char *values_describe(const struct detail *detail);

#endif
