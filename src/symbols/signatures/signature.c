#include "symbols/signatures/signature.h"

#include <ctype.h>
#include <fcntl.h>

#define LONGEST_NAME 64

static const struct type_word {
    const char *word;
    enum value_form form;
    unsigned size;
    enum pointee pointee;
} type_words[] = {
    {"int", VALUE_SIGNED, 4},
    {"uint", VALUE_UNSIGNED, 4},
    {"long", VALUE_SIGNED, 8},
    {"ulong", VALUE_UNSIGNED, 8},
    {"size", VALUE_UNSIGNED, 8},
    {"short", VALUE_SIGNED, 2},
    {"ushort", VALUE_UNSIGNED, 2},
    {"char", VALUE_CHARACTER, 1},
    {"bool", VALUE_BOOLEAN, 1},
    {"hex", VALUE_HEXADECIMAL, 8},
    {"flags", VALUE_HEXADECIMAL, 4},
    {"mode", VALUE_OCTAL, 4},
    {"fd", VALUE_SIGNED, 4},
    {"dirfd", VALUE_SIGNED, 4},
    {"float", VALUE_FLOAT, 4},
    {"double", VALUE_DOUBLE, 8},
    {"ptr", VALUE_POINTER, 8},
    {"str", VALUE_POINTER, 8, POINTEE_STRING},
    {"sockaddr", VALUE_POINTER, 8, POINTEE_ADDRESS},
    {"peer", VALUE_POINTER, 8, POINTEE_PEER},
};

static void free_parameter(struct parameter *parameter)
{
    vector_each(enumerator, &parameter->enumerators)
        free(enumerator->name);
    vector_free(&parameter->enumerators);
    free(parameter->name);
}

static bool has_name(const struct signature *signature, const char *name)
{
    vector_each(parameter, &signature->parameters) {
        if (strcmp(parameter->name, name) == 0)
            return true;
    }
    return false;
}

/* The parameters of a pack share a name, and JSON needs one for each. */
void signature_add(struct signature *signature, struct parameter parameter)
{
    size_t count = signature->parameters.count;

    if (!parameter.name || strlen(parameter.name) > LONGEST_NAME ||
        has_name(signature, parameter.name))
        text_replace(&parameter.name, text_format("arg%zu", count + 1));
    if (count < MOST_ARGUMENTS)
        vector_push(&signature->parameters, parameter);
    else
        free_parameter(&parameter);
}

/* Null if there is none. */
static char *take_word(const char **text)
{
    const char *start = *text + strspn(*text, " ");
    const char *end = start;

    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    *text = end + strspn(end, " ");
    return end > start ? text_copy_bytes(start, (size_t)(end - start)) : NULL;
}

static bool take_mark(const char **text, char mark)
{
    if (**text != mark)
        return false;

    *text += 1 + strspn(*text + 1, " ");
    return true;
}

static bool take_type(const char **text, struct parameter *parameter, struct error *error)
{
    const char *start = *text;
    AUTO_FREE char *word = take_word(text);

    for (size_t i = 0; word && i < COUNT_OF(type_words); i++) {
        const struct type_word *type = &type_words[i];
        if (strcmp(word, type->word) != 0)
            continue;

        *parameter = (struct parameter){NULL, type->form, type->size, type->pointee};
        if (strcmp(word, "dirfd") == 0)
            vector_push(&parameter->enumerators,
                        (struct enumerator){text_copy("AT_FDCWD"), (uint64_t)AT_FDCWD});
        return true;
    }

    error_set(error, ERROR_USAGE, "there is no type at '%s'", start);
    return error_advise(error, "the types are int, uint, long, ulong, size, short, ushort, char, "
                               "bool, hex, flags, mode, fd, dirfd, float, double, ptr and str");
}

static bool take_parameters(const char **text, struct signature *signature, struct error *error)
{
    if (take_mark(text, ')'))
        return true;

    do {
        struct parameter parameter;
        if (signature->parameters.count == MOST_ARGUMENTS)
            return error_set(error, ERROR_USAGE, "there can be at most %d arguments",
                             MOST_ARGUMENTS);
        if (!take_type(text, &parameter, error))
            return false;

        parameter.name = take_word(text);
        signature_add(signature, parameter);
    } while (take_mark(text, ','));

    return take_mark(text, ')') || error_set(error, ERROR_USAGE, "a ) is missing at '%s'", *text);
}

struct signature *signature_parse(const char *text, struct error *error)
{
    struct signature *signature = memory_new(struct signature);

    if ((take_mark(&text, '(') || error_set(error, ERROR_USAGE, "a ( is missing at '%s'", text)) &&
        take_parameters(&text, signature, error) &&
        (!*text || take_type(&text, &signature->result, error)) &&
        (!*text || error_set(error, ERROR_USAGE, "nothing can follow the result: '%s'", text)))
        return signature;

    signature_free(signature);
    return NULL;
}

struct signature *signature_from_table(const char *const *table, const char *name)
{
    for (; *table; table++) {
        const char *rest = text_after(*table, name);
        if (rest && *rest == '(')
            return signature_parse(rest, IGNORED_ERROR);
    }
    return NULL;
}

void signature_free(struct signature *signature)
{
    if (!signature)
        return;

    vector_each(parameter, &signature->parameters)
        free_parameter(parameter);
    vector_free(&signature->parameters);
    free_parameter(&signature->result);
    free(signature);
}

/* The rest of a register may hold anything. */
static uint64_t cut_to_size(const struct parameter *parameter, uint64_t bits)
{
    unsigned spare = parameter->size && parameter->size < 8 ? 64 - 8 * parameter->size : 0;

    if (parameter->form == VALUE_SIGNED || parameter->form == VALUE_CHARACTER)
        return (uint64_t)((int64_t)(bits << spare) >> spare);
    return bits << spare >> spare;
}

struct value parameter_value(const struct parameter *parameter, uint64_t bits)
{
    struct value value = {parameter->form, cut_to_size(parameter, bits), parameter->name,
                          parameter->name ? strlen(parameter->name) : 0};

    if (value.form == VALUE_BOOLEAN)
        value.bits &= 1;

    vector_each(enumerator, &parameter->enumerators) {
        if (cut_to_size(parameter, enumerator->bits) == value.bits) {
            value.form = VALUE_LABELLED;
            value.text = enumerator->name;
            value.text_length = strlen(enumerator->name);
            break;
        }
    }
    return value;
}
