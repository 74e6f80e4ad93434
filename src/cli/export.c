#include "views/export/export.h"

#include "cli/console.h"
#include "cli/writing.h"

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
    AUTO_FREE char *names = NULL;

    for (const struct exporter *const *exporter = exporter_table; *exporter; exporter++) {
        if (settings->format && strcmp((*exporter)->name, settings->format) == 0)
            settings->exporter = *exporter;
        text_append(&names, ", ", (*exporter)->name);
    }
    if (settings->format)
        error_set(error, ERROR_USAGE, "there is no export format '%s'", settings->format);
    else
        error_set(error, ERROR_USAGE, "to which format?");
    error_advise(error, "name one with --to: %s", names);
    if (!settings->exporter)
        return false;

    if (settings->exporter->is_binary && !strcmp(settings->path, "-") && isatty(STDOUT_FILENO)) {
        error_set(error, ERROR_USAGE, "%s is a binary format, and not for a terminal",
                  settings->format);
        return error_advise(error, "name a file with -o");
    }
    return true;
}

static bool write_export(struct reading *reading, const void *untyped, FILE *file,
                         struct error *error)
{
    const struct exporter *exporter = ((const struct export_settings *)untyped)->exporter;
    enum grouping grouping = exporter->wants_threads ? writing_grouping(reading) : GROUP_NOTHING;
    struct pass *pass = &reading->pass;
    AUTO_FREE char *title = writing_title(reading);
    struct export_job job = {pass->stream->catalog,
                             pass->stream->choice.type,
                             &reading->input.images,
                             &pass->profile,
                             file,
                             title};

    job.is_cut_in_time = filter_cuts_time(&reading->input.filter);
    job.listener = pass->listener = exporter->listen ? exporter->listen(&job) : NULL;
    bool ok = pass_fold(pass, reading, grouping, error) && exporter->write(&job, error);
    if (job.listener)
        exporter->free_listener(job.listener);
    if (ok)
        console_tracks(&pass->stream->choice);
    return ok;
}

static bool show_export(struct reading *reading, void *untyped, struct error *error)
{
    const struct export_settings *settings = untyped;

    reading->input.ignores_threads =
        !settings->exporter->wants_threads && !(settings->exporter->needs & HAS_TIMELINE);
    reading->input.wants_blocks = settings->exporter->wants_blocks;
    reading->input.wants_states = settings->exporter->needs & HAS_TIMELINE;
    return pass_open(&reading->pass, reading, &reading->input.filter, settings->exporter->needs,
                     error) &&
           writing_run(reading, settings->path, write_export, settings, error);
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
    .examples = "sonde export --to svg -o flame.svg\n"
                "sonde export --to pprof -o profile.pb.gz\n"
                "sonde export --to chrome --min-time 10us -o trace.json\n"
                "sonde export --to dot | dot -Tsvg -o graph.svg\n",
    .explain = list_formats,
    .run = run_export,
};
