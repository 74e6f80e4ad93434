#include "capture/table.h"
#include "cli/command.h"
#include "cli/console.h"

/* Returns false if the source cannot work here. */
static bool examine(const struct source *source, const struct output *output)
{
    static const char *const verdicts[] = {
        [VERDICT_GOOD] = "  ok       ",
        [VERDICT_LIMITED] = "  limited  ",
        [VERDICT_BAD] = "  missing  ",
    };
    AUTO_FREE finding_list findings = {0};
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
        const struct source *source = source_table_find(*name, &error);
        if (!source)
            return command_misused(&doctor_command, &error);
        if (!examine(source, &output))
            status = EXIT_FAILURE;
    }
    return status;
}

static const struct option_spec doctor_options[] = {
    {"has", 0, OPTION_LIST, 0, "FEATURE",
     "for scripts: only test that the SOURCE has this; repeatable"},
    {0},
};

static int test_features(const text_list *names, const text_list *features)
{
    struct error error;
    const struct source *source =
        names->count == 1 ? source_table_find(names->items[0], &error) : NULL;
    if (!source || !source->has_feature) {
        error_set(&error, ERROR_USAGE,
                  "--has needs one source that has features, as in `sonde doctor pt --has cyc`");
        return command_misused(&doctor_command, &error);
    }

    vector_each(feature, features) {
        enum feature_answer answer = source->has_feature(*feature, &error);
        if (answer == FEATURE_UNKNOWN)
            return command_misused(&doctor_command, &error);
        if (answer == FEATURE_ABSENT)
            return console_error(&error);
    }
    return EXIT_SUCCESS;
}

static int run_doctor(char **arguments)
{
    struct command_line line = {.command = &doctor_command};
    text_list features = {0};

    command_add_options(&line, "Options", doctor_options, &features);
    int status = command_parse(&line, arguments, OPERANDS_ANYWHERE);
    if (status == GO_ON)
        status = features.count ? test_features(&line.parsed.operands, &features)
                                : examine_named(&line.parsed.operands);
    command_line_free(&line);
    return status;
}

static void explain_status(void)
{
    printf("\nWith a SOURCE, it exits with 1 if that source cannot work here.\n");
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[SOURCE] [--has FEATURE]",
    .summary = "what this machine can record, and what to do about the rest",
    .examples = "sonde doctor\n"
                "sonde doctor calls\n"
                "sonde doctor pt --has cyc --has mtc-period=3\n",
    .explain = explain_status,
    .run = run_doctor,
};
