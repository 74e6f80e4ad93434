#include "cli/command.h"

#include "cli/console.h"

#define HELP_COLUMN 30

void command_add_options(struct command_line *line, const char *title,
                         const struct option_spec *specs, void *settings)
{
    if (specs)
        vector_push(&line->groups, (struct option_group){title, specs, settings});
}

static void print_option(const struct option_spec *spec)
{
    int width = spec->letter ? printf("  -%c, --%s", spec->letter, spec->name)
                             : printf("  --%s", spec->name);
    if (spec->value)
        width += printf(" %s", spec->value);
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

static void print_help(const struct command_line *line)
{
    const struct command *command = line->command;

    printf("sonde %s: %s\n\n", command->name, command->summary);
    printf("Usage: sonde %s %s\n", command->name, command->usage);
    if (command->explain)
        command->explain();

    vector_each(group, &line->groups) {
        if (group->title)
            printf("\n%s:\n", group->title);
        for (const struct option_spec *spec = group->specs; spec->name; spec++) {
            if (spec->help)
                print_option(spec);
        }
    }

    printf("\nExamples:\n");
    for (const char *example = command->examples; *example;) {
        size_t length = strcspn(example, "\n");
        printf("  %.*s\n", (int)length, example);
        example += length + (example[length] == '\n');
    }
}

int command_parse(struct command_line *line, char **arguments, enum operand_style style)
{
    struct error error;

    if (!options_parse(arguments, &line->groups, style, &line->parsed, &error)) {
        if (line->parsed.unknown && line->explain_unknown)
            line->explain_unknown(line->parsed.unknown, arguments, &error);
        return command_misused(line->command, &error);
    }
    if (!line->parsed.wants_help)
        return GO_ON;

    print_help(line);
    return EXIT_SUCCESS;
}

void command_line_free(struct command_line *line)
{
    options_free(&line->groups, &line->parsed);
    vector_free(&line->groups);
}

int command_misused(const struct command *command, struct error *error)
{
    if (!error->remedy[0])
        error_advise(error, "see `sonde %s --help`", command->name);
    console_error(error);
    return EXIT_USAGE;
}
