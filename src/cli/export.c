#include "views/export.h"

#include "base/outfile.h"
#include "cli/reading.h"

#include <errno.h>
#include <unistd.h>

struct export_settings {
    const char *format;
    const char *path;
    const struct exporter *exporter;
};

static const struct option_spec export_options[] = {
    {"to", 0, OPTION_TEXT, offsetof(struct export_settings, format), "FORMAT", "one of the above"},
    {"output", 'o', OPTION_TEXT, offsetof(struct export_settings, path), "FILE",
     "(default: standard output)"},
    {0},
};

static void list_formats(void)
{
    printf("\nFormats:\n");
    for (const struct exporter *const *exporter = exporter_table; *exporter; exporter++)
        printf("  %-12s%s\n", (*exporter)->name, (*exporter)->summary);
}

static bool check_export(void *untyped, struct error *error)
{
    struct export_settings *settings = untyped;
    char *names = NULL;

    for (const struct exporter *const *exporter = exporter_table; *exporter; exporter++) {
        if (settings->format && strcmp((*exporter)->name, settings->format) == 0)
            settings->exporter = *exporter;
        text_append(&names, ", ", (*exporter)->name);
    }
    if (settings->format)
        error_set(error, "there is no export format '%s'", settings->format);
    else
        error_set(error, "to which format?");
    error_advise(error, "name one with --to: %s", names);
    free(names);
    if (!settings->exporter)
        return false;

    if (settings->exporter->is_binary && !strcmp(settings->path, "-") && isatty(STDOUT_FILENO)) {
        error_set(error, "%s is a binary format, and not for a terminal", settings->format);
        return error_advise(error, "name a file with -o");
    }
    return true;
}

static bool write_export(struct reading *reading, const struct exporter *exporter, FILE *file,
                         struct error *error)
{
    struct pass *pass = &reading->pass;
    struct export_job job = {pass->stream->catalog, &reading->input.library, .file = file};

    if (exporter->listen && !(pass->listener = exporter->listen(&job, error)))
        return false;
    if (pass_fold(pass, reading, GROUP_NOTHING, error))
        job.profile = &pass->profile;
    return exporter->write(&job, pass->listener, error);
}

static bool show_export(struct reading *reading, void *untyped, struct error *error)
{
    const struct export_settings *settings = untyped;
    struct outfile outfile;

    if (!pass_open(&reading->pass, reading, &reading->input.filter, 0, error) ||
        !outfile_open(&outfile, settings->path, 0666, error))
        return false;

    FILE *file = fdopen(dup(outfile.descriptor), "w");
    bool ok = file ? write_export(reading, settings->exporter, file, error)
                   : error_set_system(error, "cannot write %s", settings->path);
    if (file && (ferror(file) | fclose(file)) && ok && errno != EPIPE)
        ok = error_set_system(error, "cannot write %s", settings->path);

    ok = ok && outfile_publish(&outfile, false, error);
    outfile_close(&outfile);
    return ok;
}

static int run_export(char **arguments)
{
    struct export_settings settings = {.path = "-"};
    struct reading_plan plan = {&export_command, export_options, &settings, .check = check_export,
                                .show = show_export};

    return reading_run(&plan, arguments);
}

const struct command export_command = {
    .name = "export",
    .usage = "[FILE...] --to FORMAT [-o OUT] [OPTIONS]",
    .summary = "a profile in another tool's format",
    .examples = "sonde export --to folded -o stacks.txt\n",
    .explain = list_formats,
    .run = run_export,
};
