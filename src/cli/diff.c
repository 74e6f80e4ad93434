#include "views/report/diff.h"

#include "cli/console.h"
#include "cli/reading.h"
#include "views/render/trust.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* In the order of --format's choices. */
static void (*const formats[])(const struct diff_view *, const struct output *) = {
    diff_table,
    diff_json,
    diff_flame,
};

struct diff_settings {
    int format;
    uint64_t limit;
    const char *gate;
    double most_growth;
    struct symbol_search binaries[SIDES];

    struct diff diff;
};

#define SETTING(member) offsetof(struct diff_settings, member)

static const struct option_spec diff_options[] = {
    {"format", 0, OPTION_CHOICE, SETTING(format), "table|json|svg",
     "svg is a differential flame graph (default: table)"},
    {"limit", 'n', OPTION_NUMBER, SETTING(limit), "N",
     "rows; 0 for all (default: 30 on a terminal)"},
    {"fail-above", 0, OPTION_TEXT, SETTING(gate), "PERCENT",
     "exit with 3 if the total grew by more, or a run is incomplete"},
    {"before-elf", 0, OPTION_LIST, SETTING(binaries[SIDE_BASE].elf_files), "FILE",
     "as --elf, for the side before alone"},
    {"after-elf", 0, OPTION_LIST, SETTING(binaries[SIDE_TEST].elf_files), "FILE",
     "the same for the side after"},
    {"before-symbols", 0, OPTION_LIST, SETTING(binaries[SIDE_BASE].symbol_lists), "LIST",
     "as --symbols, for the side before alone"},
    {"after-symbols", 0, OPTION_LIST, SETTING(binaries[SIDE_TEST].symbol_lists), "LIST",
     "the same for the side after"},
    {0},
};

static bool check_diff(void *untyped, struct error *error)
{
    struct diff_settings *settings = untyped;

    return !settings->gate || units_parse_percent(settings->gate, &settings->most_growth, error) ||
           error_prefix(error, "--fail-above");
}

/* A range of time is compared as it is. */
static bool is_repeated(const struct stream *stream, const struct filter *filter)
{
    return (stream->choice.type->capabilities & HAS_REPETITIONS) && stream->catalog->phases.count &&
           !filter->time.end;
}

/* A repetition that was cut short is left out, as it lies in no phase. */
static bool open_run(struct pass *pass, struct reading *reading, struct filter *filter,
                     struct error *error)
{
    static char *every_phase[] = {(char *)"*"};

    if (!pass_open(pass, reading, filter, 0, error))
        return false;

    if (!is_repeated(pass->stream, filter) || filter->phases.count ||
        !(pass->stream->choice.type->capabilities & HAS_TIMELINE))
        return true;

    pass_free(pass);
    filter->phases = (text_list){every_phase, COUNT_OF(every_phase)};
    return pass_open(pass, reading, filter, 0, error);
}

static bool add_run(struct reading *reading, struct diff_settings *settings, enum side_index side,
                    const char *path, struct error *error)
{
    struct filter filter = reading->input.filter;
    struct pass pass = {0};

    input_switch_to(&reading->input, path);
    bool ok =
        open_run(&pass, reading, &filter, error) && pass_fold(&pass, reading, GROUP_NOTHING, error);
    const text_list *repeated = ok && is_repeated(pass.stream, &filter) ? &filter.phases : NULL;
    ok = ok && (diff_add(&settings->diff, side, &pass.profile, repeated, path, error) ||
                error_prefix(error, "%s", path));

    if (ok) {
        caveat_list caveats = trust_caveats(pass.stream->catalog);
        vector_each(caveat, &caveats)
            diff_warn(&settings->diff, message_about_file(&caveat->message, path), caveat->remedy);
        diff_warn_of_exit(&settings->diff, pass.stream->catalog, path);
        trust_free_caveats(&caveats);
    }
    pass_free(&pass);
    reading->input.active_filter = &reading->input.filter;
    return ok;
}

/* Not what `sonde record` leaves beside a recording. */
static int may_be_run(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR &&
           fnmatch("*.old", entry->d_name, 0) != 0 && fnmatch("*.sonde.log", entry->d_name, 0) != 0;
}

static bool add_runs(struct reading *reading, struct diff_settings *settings, enum side_index side,
                     const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return add_run(reading, settings, side, path, error);

    struct dirent **entries;
    int count = scandir(path, &entries, may_be_run, alphasort);
    if (count < 0)
        return error_set_system(error, "cannot read %s", path);

    bool ok = count || error_set(error, ERROR_NOT_FOUND, "there are no recordings in %s", path);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = text_format("%s/%s", path, entries[i]->d_name);
        ok = ok && add_run(reading, settings, side, file, error);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

static bool add_side(struct reading *reading, struct diff_settings *settings, enum side_index side,
                     const char *path, struct error *error)
{
    struct image_cache *images = &reading->input.images;
    size_t shared = images->named.count;
    bool ok = image_cache_load_more(images, &settings->binaries[side], error) &&
              add_runs(reading, settings, side, path, error);

    image_cache_unload(images, shared);
    return ok;
}

static bool show_diff(struct reading *reading, void *untyped, struct error *error)
{
    struct diff_settings *settings = untyped;
    AUTO_FREE char *after = text_copy(reading->input.paths.items[0]);
    struct diff_view view = {
        &settings->diff,
        {reading->subject, after},
        reading_row_limit(settings->limit, formats[settings->format] == diff_table)};

    bool ok = add_side(reading, settings, SIDE_BASE, reading->subject, error) &&
              add_side(reading, settings, SIDE_TEST, after, error);

    if (ok) {
        changes_check_sides(&settings->diff);
        formats[settings->format](&view, &reading->output);
    }
    vector_each(warning, &settings->diff.warnings)
        console_say("warning: %s", warning->text);

    AUTO_FREE char *failure =
        ok && settings->gate ? changes_gate_failure(&settings->diff, settings->most_growth) : NULL;
    if (failure) {
        console_say("%s", failure);
        reading->status = EXIT_GATE;
    }

    diff_free(&settings->diff);
    return ok;
}

static int run_diff(char **arguments)
{
    struct diff_settings settings = {.limit = ROWS_NOT_GIVEN};
    struct reading_plan plan = {
        &diff_command,          diff_options,       &settings,           .subject = "profiles",
        .reads_one_file = true, .needs_file = true, .check = check_diff, .shows_only_totals = true,
        .show = show_diff};

    return reading_run(&plan, arguments);
}

const struct command diff_command = {
    .name = "diff",
    .usage = "BEFORE AFTER [OPTIONS]",
    .summary = "what changed between two profiles, or two folders of runs",
    .examples = "sonde diff profile.sonde.old profile.sonde\n"
                "sonde diff before/ after/ --fail-above 5\n"
                "sonde diff a.bin b.bin --before-elf a.elf --after-elf b.elf\n"
                "sonde diff before/ after/ --format svg > diff.svg\n",
    .run = run_diff,
};
