#include "base/options.h"

#define LONGEST_SUGGESTION 64

struct match {
    const struct option_spec *spec;
    void *target;
};

/* Levenshtein distance, a row at a time. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t row[LONGEST_SUGGESTION + 1];
    size_t length = MIN(strlen(to), LONGEST_SUGGESTION);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = MIN(diagonal + (*from != to[j - 1]), MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->word, candidate);

    if (distance <= MAX(strlen(suggestion->word) / 3, 2) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const struct option_spec *options_find(const struct option_spec *specs, const char *argument)
{
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        const char *rest = argument[1] == '-' ? text_after(argument + 2, spec->name) : NULL;
        if (rest ? !*rest || *rest == '=' : spec->letter == argument[1])
            return spec;
    }
    return NULL;
}

static bool find_option(const option_group_list *groups, const char *argument, struct match *match,
                        struct error *error)
{
    bool is_long = argument[1] == '-';
    AUTO_FREE char *name =
        text_copy_bytes(argument + 1 + is_long, strcspn(argument + 1 + is_long, "="));
    struct suggestion suggestion = {.word = name};

    match->spec = NULL;
    vector_each(group, groups) {
        const struct option_spec *found = options_find(group->specs, argument);
        if (found)
            *match = (struct match){found, (char *)group->settings + found->offset};
        for (const struct option_spec *spec = group->specs; spec->name; spec++)
            suggestion_consider(&suggestion, spec->name);
    }
    if (match->spec)
        return true;

    error_set(error, ERROR_USAGE, "unknown option %s", argument);
    if (suggestion.best && strlen(argument) > 2)
        error_advise(error, "did you mean --%s?", suggestion.best);
    return false;
}

static bool parse_choice(const char *choices, const char *value, int *target, struct error *error)
{
    const char *choice = choices;

    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && strncmp(choice, value, length) == 0) {
            *target = index;
            return true;
        }
        choice += length + (choice[length] == '|');
    }
    return error_set(error, ERROR_USAGE, "'%s' is not one of %s", value, choices);
}

static bool store_value(const struct match *match, char *value, struct error *error)
{
    switch (match->spec->type) {
    case OPTION_FLAG:
        *(bool *)match->target = true;
        return !value || error_set(error, ERROR_USAGE, "it takes no value");
    case OPTION_TEXT:
    case OPTION_OPEN_DIGITS:
        *(const char **)match->target = value;
        return true;
    case OPTION_LIST:
    case OPTION_OPEN_LIST:
        vector_push((text_list *)match->target, value);
        return true;
    case OPTION_CHOICE:
        return parse_choice(match->spec->value, value, match->target, error);
    case OPTION_COUNT:
        return units_parse_count(value, match->target, error) &&
               (*(uint64_t *)match->target ||
                error_set(error, ERROR_USAGE, "it must be 1 or more"));
    case OPTION_NUMBER:
        return units_parse_count(value, match->target, error);
    case OPTION_TIME:
        return units_parse_time(value, match->target, error);
    case OPTION_SIZE:
        return units_parse_size(value, match->target, error);
    }
    return false;
}

/* Whether an option's value may be left out, and the next argument, or null, is not one. */
static bool goes_without_value(const struct option_spec *spec, const char *next)
{
    if (spec->type == OPTION_OPEN_DIGITS)
        return !next || next[strspn(next, "0123456789")];
    return spec->type == OPTION_OPEN_LIST && (!next || *next == '-');
}

/* Moves `*cursor` on to the option's last argument. */
static bool parse_option(char ***cursor, const option_group_list *groups,
                         struct parsed_options *parsed, struct error *error)
{
    char *argument = **cursor;
    struct match match = {0};
    if (!find_option(groups, argument, &match, error)) {
        parsed->unknown = argument;
        return false;
    }

    char *value = NULL;
    if (argument[1] != '-' && argument[2])
        value = argument + 2;
    else if (strchr(argument, '='))
        value = strchr(argument, '=') + 1;
    else if (goes_without_value(match.spec, (*cursor)[1]))
        value = argument + strlen(argument);
    else if (match.spec->type != OPTION_FLAG && !(value = *++*cursor))
        return error_set(error, ERROR_USAGE, "--%s needs a value: %s", match.spec->name,
                         match.spec->value);

    return store_value(&match, value, error) || error_prefix(error, "--%s", match.spec->name);
}

bool options_parse(char **arguments, const option_group_list *groups, enum operand_style style,
                   struct parsed_options *parsed, struct error *error)
{
    bool options_ended = false;

    for (char **next = arguments; *next; next++) {
        char *argument = *next;
        bool is_option = !options_ended && argument[0] == '-' && argument[1];

        if (!is_option && style == OPERANDS_ARE_COMMAND) {
            parsed->command = next;
            break;
        }
        if (!is_option)
            vector_push(&parsed->operands, argument);
        else if (strcmp(argument, "--") == 0)
            options_ended = true;
        else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
            parsed->wants_help = true;
        else if (!parse_option(&next, groups, parsed, error))
            return false;
    }
    return true;
}

void options_free(const option_group_list *groups, struct parsed_options *parsed)
{
    vector_each(group, groups) {
        for (const struct option_spec *spec = group->specs; spec->name; spec++) {
            text_list *list = (void *)((char *)group->settings + spec->offset);
            if (spec->type == OPTION_LIST || spec->type == OPTION_OPEN_LIST)
                vector_free(list);
        }
    }
    vector_free(&parsed->operands);
}
