#include "cli/digest.h"

#include "analysis/tree/report.h"
#include "base/escape.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "os/time.h"
#include "views/render/short_names.h"

#include <sys/stat.h>

#define MOST_ROWS 5
#define LEAST_PERCENT 1
#define FEWEST_SAMPLES 50

/* For each pass over the file. */
#define PATIENCE SECOND

/* Off a terminal too, since these lines are for a reader. */
#define USUAL_WIDTH 100

struct digest {
    const char *path;
    struct output output;
};

static bool start_reading(struct reading *reading, const char *path)
{
    AUTO_FREE option_group_list unused = {0};
    AUTO_FREE text_list paths = {0};

    input_start(&reading->input, &unused);
    vector_push(&paths, (char *)path);
    reading->input.images.is_offline = true;
    reading->pass.deadline = time_now() + PATIENCE;
    return input_prepare(&reading->input, &paths, IGNORED_ERROR);
}

static void end_reading(struct reading *reading)
{
    pass_free(&reading->pass);
    input_free(&reading->input);
}

static void print_function(const struct digest *digest, const struct report_part *part,
                           const struct row *row, struct short_names *names)
{
    const struct catalog *catalog = part->profile->catalog;
    const char *module = catalog_module_name(catalog, row->function);
    struct spare_name spare;
    AUTO_FREE char *note = text_copy(module);

    if (row->knows_calls && row->calls) {
        AUTO_FREE char *calls =
            text_format("%s call%s", units_count(row->calls).text, units_plural(row->calls));
        text_append(&note, ", ", calls);
    }

    AUTO_FREE char *name = short_names_fit_among(
        names, catalog, catalog_function_name(catalog, row->function, &spare),
        output_room(&digest->output, strlen("  100.0%    ") + (note ? strlen(note) : 0)));
    fprintf(digest->output.file, "  %6s  %s%s", figure_share(row->self, part->total).text, name,
            note ? "  " : "");
    output_line(&digest->output, INK_FAINT, "%s", note ? note : "");
}

static void print_rows(const struct digest *digest, const struct report_part *part)
{
    const struct profile *profile = part->profile;
    struct short_names names = {0};
    bool has_few = track_type_is_sampled(profile->type) && profile->samples < FEWEST_SAMPLES;

    if (has_few)
        output_line(&digest->output, INK_STRONG,
                    "Top functions, of only %s sample%s:", units_count(profile->samples).text,
                    units_plural(profile->samples));
    else
        output_line(&digest->output, INK_STRONG, "Top functions, of %s:",
                    figure_with_unit((double)part->total, profile->type->unit).text);
    for (size_t i = 0; i < part->shown; i++) {
        const struct row *row = &part->rows.items[i];
        if (!i || row->self >= MAX(part->total / 100 * LEAST_PERCENT, 1))
            print_function(digest, part, row, &names);
    }
    short_names_free(&names);
}

/* Returns whether `sonde report` has anything to show. */
static bool print_functions(const struct digest *digest)
{
    struct reading reading = {0};
    struct pass *pass = &reading.pass;
    struct report report = {.limit = MOST_ROWS};
    struct error error = {0};

    bool ok = start_reading(&reading, digest->path);
    reading.input.wants_only_totals = reading.input.ignores_threads = true;
    ok = ok && pass_open(pass, &reading, &reading.input.filter, 0, &error);
    if (ok)
        pass_add_supplements(pass, &reading);
    ok = ok && pass_fold(pass, &reading, GROUP_NOTHING, &error);
    if (ok)
        report_fill(&report, &pass->profile, &pass->supplements);

    bool has_rows = report.whole.rows.count;
    if (report.whole.total)
        print_rows(digest, &report.whole);
    else if (has_rows)
        output_line(&digest->output, INK_PLAIN, "It has calls, but ran too briefly for a sample.");
    else if (error.code == ERROR_LIMIT)
        output_line(&digest->output, INK_PLAIN, "It is too large to sum up here.");
    report_free(&report);
    end_reading(&reading);
    return has_rows || error.code == ERROR_LIMIT;
}

static void suggest(const struct digest *digest, const char *command, const char *purpose)
{
    AUTO_FREE char *safe = text_format("%s%s", *digest->path == '-' ? "./" : "", digest->path);
    AUTO_FREE char *quoted = escape_command((char *[]){safe, NULL});
    bool is_default = strcmp(digest->path, DEFAULT_RECORDING) == 0;
    AUTO_FREE char *line =
        text_format("  sonde %s%s%s%*s", command, is_default ? "" : " ", is_default ? "" : quoted,
                    (int)(strlen("report  ") - strlen(command)), "");

    output_put(&digest->output, INK_PLAIN, line);
    output_line(&digest->output, INK_FAINT, "# %s", purpose);
}

void digest_print(const char *path)
{
    struct digest digest = {path, console_messages()};
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;

    if (!digest.output.width)
        digest.output.width = USUAL_WIDTH;
    if (!print_functions(&digest))
        return;

    output_line(&digest.output, INK_STRONG, "Next:");
    suggest(&digest, "report", "every function");
    suggest(&digest, "view", "a flame graph and a timeline, in a browser");
}
