#include "cli/command.h"
#include "cli/console.h"
#include "input/table.h"

/* Returns false if the source cannot work here. */
static bool examine(const struct source *source, const struct output *output)
{
    static const char *const verdicts[] = {
        [VERDICT_GOOD] = "  ok       ",
        [VERDICT_LIMITED] = "  limited  ",
        [VERDICT_BAD] = "  missing  ",
    };
    finding_list findings = {0};
    bool works = true;

    source->diagnose(&findings);
    output_line(output, INK_STRONG, "%s", source->name);
    vector_each(finding, &findings) {
        output_put(output, finding->verdict == VERDICT_GOOD ? INK_PLAIN : INK_ALARM,
                   verdicts[finding->verdict]);
        output_line(output, INK_PLAIN, "%s: %s", finding->subject, finding->text);
        if (finding->remedy)
            output_line(output, INK_PLAIN, "%*s%s", (int)strlen(verdicts[0]), "", finding->remedy);

        works = works && finding->verdict != VERDICT_BAD;
        free(finding->text);
        free(finding->remedy);
    }
    vector_free(&findings);
    return works;
}

static int examine_named(const text_list *names)
{
    struct output output = console_results();
    int status = EXIT_SUCCESS;
    struct error error;

    for (const struct source *const *source = source_table; !names->count && *source; source++)
        examine(*source, &output);

    vector_each(name, names) {
        const struct source *source = table_find_source(*name, &error);
        if (!source)
            return command_misused(&doctor_command, &error);
        if (!examine(source, &output))
            status = EXIT_FAILURE;
    }
    return status;
}

static int run_doctor(char **arguments)
{
    struct command_line line = {.command = &doctor_command};

    int status = command_parse(&line, arguments, OPERANDS_ANYWHERE);
    if (status == GO_ON)
        status = examine_named(&line.parsed.operands);
    command_line_free(&line);
    return status;
}

static void explain_status(void)
{
    printf("\nWith a SOURCE, it exits with 1 if that source cannot work here.\n");
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[SOURCE]",
    .summary = "what this machine can record, and what to do about the rest",
    .examples = "sonde doctor\n"
                "sonde doctor calls\n",
    .explain = explain_status,
    .run = run_doctor,
};
