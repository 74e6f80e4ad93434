/* Command-line options as tables, so that each part of the program declares its own. */
#ifndef BASE_OPTIONS_H
#define BASE_OPTIONS_H

#include "base/units.h"
#include "base/vector.h"

enum option_type {
    OPTION_FLAG,        /* bool */
    OPTION_TEXT,        /* const char * */
    OPTION_LIST,        /* text_list, whose texts belong to the argument vector; repeatable */
    OPTION_OPEN_LIST,   /* the same, with an empty text where another option or nothing follows */
    OPTION_OPEN_DIGITS, /* const char *: the digits that follow, or an empty text if none do */
    OPTION_CHOICE,      /* int: which of the words in `value`, which "|" separates */
    OPTION_COUNT,       /* uint64_t, not zero */
    OPTION_NUMBER,      /* uint64_t */
    OPTION_TIME,        /* uint64_t nanoseconds */
    OPTION_SIZE,        /* uint64_t bytes */
};

/* A table ends with a null name. */
struct option_spec {
    const char *name;
    char letter;
    enum option_type type;
    size_t offset; /* in the group's settings */
    const char *value;
    const char *help; /* null to leave it out of the help */
};

struct option_group {
    const char *title; /* null to go on under the last one */
    const struct option_spec *specs;
    void *settings;
};

typedef VECTOR(struct option_group) option_group_list;

struct parsed_options {
    bool wants_help;
    text_list operands;  /* these belong to the argument vector */
    char **command;      /* what follows, if options end at the first operand; else null */
    const char *unknown; /* the option that no group has, if that is why parsing failed */
};

enum operand_style {
    OPERANDS_ANYWHERE,
    OPERANDS_ARE_COMMAND,
};

/* `arguments` ends with null. If several groups have an option, the last one takes it. */
bool options_parse(char **arguments, const option_group_list *groups, enum operand_style style,
                   struct parsed_options *parsed, struct error *error);

/* The entry of a table that an argument such as `--name=value` or `-n` names; or null. */
const struct option_spec *options_find(const struct option_spec *specs, const char *argument);

/* Frees the lists that parsing made. */
void options_free(const option_group_list *groups, struct parsed_options *parsed);

/* Finds the closest of some words to a misspelt one. Start with only `word` set. */
struct suggestion {
    const char *word;
    const char *best; /* null while nothing is close */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#endif
