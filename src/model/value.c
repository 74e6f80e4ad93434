#include "model/value.h"

#include "base/bytes.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

void value_builder_start(struct value_builder *builder, enum detail_type type)
{
    builder->detail = (struct detail){type, builder->fields, 0, builder->text};
    builder->text_length = 0;
    builder->text[0] = '\0';
}

static void add_text(struct value_builder *builder, const char *text, size_t length)
{
    if (length)
        memcpy(builder->text + builder->text_length, text, length);
    builder->text_length += length;
    builder->text[builder->text_length] = '\0';
}

void value_builder_add(struct value_builder *builder, struct value value)
{
    uint64_t *fields = builder->fields + builder->detail.value_count;
    if (builder->detail.value_count == COUNT_OF(builder->fields) ||
        builder->text_length + value.name_length + value.text_length > DETAIL_LONGEST_TEXT)
        return;

    fields[VALUE_FIELD_FORM] = value.form;
    fields[VALUE_FIELD_BITS] = value.bits;
    fields[VALUE_FIELD_NAME_LENGTH] = value.name_length;
    fields[VALUE_FIELD_TEXT_LENGTH] = value.text_length;
    builder->detail.value_count += VALUE_FIELDS;

    add_text(builder, value.name, value.name_length);
    add_text(builder, value.text, value.text_length);
}

bool value_next(struct value_reader *reader, struct value *value)
{
    const struct detail *detail = reader->detail;
    if ((!detail_as(detail, DETAIL_ARGUMENTS) && !detail_as(detail, DETAIL_RETURNED)) ||
        reader->field + VALUE_FIELDS > detail->value_count)
        return false;

    const uint64_t *fields = detail->values + reader->field;
    const char *rest = detail->text ? detail->text + reader->offset : "";
    struct bytes text = bytes_over(rest, strlen(rest));
    uint64_t form = fields[VALUE_FIELD_FORM];

    *value = (struct value){
        .form = form < VALUE_FORMS ? (enum value_form)form : VALUE_UNKNOWN,
        .bits = fields[VALUE_FIELD_BITS],
        .name_length = fields[VALUE_FIELD_NAME_LENGTH],
        .text_length = fields[VALUE_FIELD_TEXT_LENGTH],
    };
    value->name = (const char *)bytes_take(&text, value->name_length);
    value->text = (const char *)bytes_take(&text, value->text_length);
    if (text.failed)
        return false;

    reader->field += VALUE_FIELDS;
    reader->offset += value->name_length + value->text_length;
    return true;
}

double value_real(const struct value *value)
{
    uint32_t low = (uint32_t)value->bits;
    float narrow;
    double wide;

    memcpy(&narrow, &low, sizeof(narrow));
    memcpy(&wide, &value->bits, sizeof(wide));
    return value->form == VALUE_FLOAT ? narrow : wide;
}

/* With no more digits than it takes to read back the same number. */
static char *describe_real(const struct value *value)
{
    double real = value_real(value);
    char text[32];

    for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, real);
        if (value->form == VALUE_FLOAT ? strtof(text, NULL) == real : strtod(text, NULL) == real)
            break;
    }
    return text_copy(text);
}

/* Whoever shows it escapes the other bytes that cannot be shown. */
static char *describe_string(const struct value *value)
{
    static const char special[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    AUTO_FREE byte_buffer inside = {0};

    for (size_t i = 0; i < value->text_length; i++) {
        const char *found = strchr(special, value->text[i]);
        if (found)
            vector_push(&inside, '\\');
        vector_push(&inside, (uint8_t)(found ? letters[found - special] : value->text[i]));
    }
    vector_push(&inside, '\0');
    return text_format("\"%s\"%s", (const char *)inside.items,
                       value->form == VALUE_CUT_STRING ? "..." : "");
}

char *value_describe(const struct value *value)
{
    uint64_t bits = value->bits;

    switch (value->form) {
    case VALUE_CHARACTER:
        if (bits >= ' ' && bits <= '~' && bits != '\'' && bits != '\\')
            return text_format("'%c'", (char)bits);
        return text_format("%" PRId64, (int64_t)bits);
    case VALUE_SIGNED:
        return text_format("%" PRId64, (int64_t)bits);
    case VALUE_UNSIGNED:
        return text_format("%" PRIu64, bits);
    case VALUE_HEXADECIMAL:
        return text_format("%#" PRIx64, bits);
    case VALUE_OCTAL:
        return text_format("%#" PRIo64, bits);
    case VALUE_POINTER:
        return bits ? text_format("%#" PRIx64, bits) : text_copy("NULL");
    case VALUE_BOOLEAN:
        return text_copy(bits ? "true" : "false");
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        return describe_real(value);
    case VALUE_STRING:
    case VALUE_CUT_STRING:
        return describe_string(value);
    case VALUE_LABELLED:
        return text_copy_bytes(value->text, value->text_length);
    default:
        return text_copy("?");
    }
}

char *values_describe(const struct detail *detail)
{
    struct value_reader reader = {detail};
    AUTO_FREE char *list = NULL;
    struct value value;

    while (value_next(&reader, &value)) {
        AUTO_FREE char *shown = value_describe(&value);
        AUTO_FREE char *entry = text_format("%.*s%s%s", (int)value.name_length, value.name,
                                            value.name_length ? "=" : "", shown);
        text_append(&list, ", ", entry);
    }

    if (detail_as(detail, DETAIL_ARGUMENTS))
        return text_format("(%s)", list ? list : "");
    return list ? text_format("= %s", list) : NULL;
}
