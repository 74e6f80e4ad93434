#include "model/message.h"

#include "base/units.h"

#include <inttypes.h>

#define LONGEST_TEXT 2047

struct field field_of_text(const char *text)
{
    return (struct field){.type = FIELD_TEXT, .text = text ? text : ""};
}

struct field field_of_count(uint64_t count)
{
    return (struct field){.type = FIELD_COUNT, .text = "", .number = count};
}

struct field field_of_real(double real)
{
    return (struct field){.type = FIELD_REAL, .text = "", .real = real};
}

static char *show(const struct field *value, const char *style)
{
    double real = value->type == FIELD_REAL ? value->real : (double)value->number;

    if (value->type == FIELD_TEXT)
        return text_copy(value->text);
    if (value->type == FIELD_ADDRESS)
        return text_format("0x%0*" PRIx64, strcmp(style, "hex8") == 0 ? 8 : 1, value->number);
    if (style[0] == '.')
        return text_format("%.*f", style[1] - '0', real);
    if (strcmp(style, "g") == 0)
        return text_format("%.7g", real);
    if (strcmp(style, "plain") == 0)
        return text_format("%" PRIu64, value->number);
    if (strcmp(style, "size") == 0)
        return text_copy(units_size(value->number).text);
    if (strcmp(style, "time") == 0)
        return text_copy(units_time(real).text);
    return text_copy(units_count(value->number).text);
}

struct message message_make(const char *code, const char *pattern, const struct field *values)
{
    struct message message = {.code = text_copy(code)};
    AUTO_FREE char *pieces = text_copy(pattern);
    char *rest = pieces;

    message.text = text_copy(strsep(&rest, "{"));
    while (rest) {
        char *style = strsep(&rest, "}");
        const char *name = strsep(&style, ":");
        struct field value = *values++;
        if (style && text_after(style, "hex"))
            value.type = FIELD_ADDRESS;
        if (*name)
            message_add_field(&message, name, value);
        if (style && strcmp(style, "as") == 0)
            value = *values++;

        AUTO_FREE char *shown = show(&value, style ? style : "");
        text_append(&message.text, shown, strsep(&rest, "{"));
    }
    message.text[strnlen(message.text, LONGEST_TEXT)] = '\0';
    return message;
}

struct message message_copy(const struct message *message)
{
    struct message copy = {text_copy(message->code), text_copy(message->text)};

    vector_each(field, &message->fields)
        message_add_field(&copy, field->name, *field);
    return copy;
}

struct message message_about_file(const struct message *message, const char *path)
{
    struct message copy = message_copy(message);

    text_replace(&copy.text, text_format("%s: %s", path, message->text));
    if (!message_field(message, "file"))
        message_add_field(&copy, "file", field_of_text(path));
    return copy;
}

void message_add_field(struct message *message, const char *name, struct field field)
{
    field.name = text_copy(name);
    field.text = text_copy_bytes(field.text, strnlen(field.text, LONGEST_TEXT));
    vector_push(&message->fields, field);
}

const struct field *message_field(const struct message *message, const char *name)
{
    for (size_t i = 0; message && i < message->fields.count; i++) {
        if (strcmp(message->fields.items[i].name, name) == 0)
            return &message->fields.items[i];
    }
    return NULL;
}

bool message_is_same(const struct message *a, const struct message *b)
{
    if (strcmp(a->code, b->code) != 0 || a->fields.count != b->fields.count)
        return false;

    vector_each(field, &a->fields) {
        const struct field *other = message_field(b, field->name);
        if (!other || other->number != field->number || strcmp(other->text, field->text) != 0)
            return false;
    }
    return true;
}

void message_free(struct message *message)
{
    vector_each(field, &message->fields) {
        free((char *)field->name);
        free((char *)field->text);
    }
    vector_free(&message->fields);
    free(message->code);
    free(message->text);
}

void message_list_free(message_list *list)
{
    vector_each(message, list)
        message_free(message);
    vector_free(list);
}
