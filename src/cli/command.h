/* A command of the program, and the parsing of its arguments. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/options.h"

#define EXIT_USAGE 2
#define EXIT_GATE 3        /* --fail-above */
#define EXIT_NO_EVIDENCE 4 /* --require-evidence */

/* From command_parse(): there is no exit code yet. */
#define GO_ON (-1)

struct command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const char *examples; /* one a line */

    /* Prints what else the help should list; may be null. */
    void (*explain)(void);

    /* `arguments` follow the name, and end with null. Returns the exit code. See absent.c. */
    int (*run)(char **arguments);
};

extern const struct command annotate_command;
extern const struct command bench_command;
extern const struct command callers_command;
extern const struct command cc_command;
extern const struct command control_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command dump_command;
extern const struct command export_command;
extern const struct command import_command;
extern const struct command info_command;
extern const struct command push_command;
extern const struct command record_command;
extern const struct command replay_command;
extern const struct command report_command;
extern const struct command top_command;
extern const struct command tree_command;
extern const struct command archive_command;
extern const struct command view_command;
extern const struct command waits_command;
extern const struct command slowest_command;

/* Add the groups of options, and then parse. */
struct command_line {
    const struct command *command;
    option_group_list groups;
    struct parsed_options parsed;

    /* May put a better error in place of that for an unknown option. May be null. */
    void (*explain_unknown)(const char *option, char **arguments, struct error *error);
};

void command_add_options(struct command_line *line, const char *title,
                         const struct option_spec *specs, void *settings);

/* Returns GO_ON; or the exit code, having printed the help or what is wrong. */
int command_parse(struct command_line *line, char **arguments, enum operand_style style);

void command_line_free(struct command_line *line);

/* Prints the error, pointing to the help if it has no remedy. Returns EXIT_USAGE. */
int command_misused(const struct command *command, struct error *error);

#endif
