#include "views/report/diff.h"
#include "model/exit_status.h"

#include "analysis/timeline/phases.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "symbols/names.h"
#include "views/render/trust.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define MOST_WARNINGS 20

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
    uint64_t phase_names; /* a hash of those of the first run that had any */
    message_list warnings;
};

#define SETTING(member) offsetof(struct diff_settings, member)

static const struct option_spec diff_options[] = {
    {"format", 0, OPTION_CHOICE, SETTING(format), "table|json|svg",
     "svg is a differential flame graph (default: table)"},
    {"limit", 'n', OPTION_NUMBER, SETTING(limit), "N",
     "rows; 0 for all (default: 30 on a terminal)"},
    {"fail-above", 0, OPTION_TEXT, SETTING(gate), "PERCENT",
     "exit with 3 if the total grew by more, or a run is incomplete"},
    {"before-elf", 0, OPTION_LIST, SETTING(binaries[SIDE_BEFORE].elf_files), "FILE",
     "as --elf, for the side before alone"},
    {"after-elf", 0, OPTION_LIST, SETTING(binaries[SIDE_AFTER].elf_files), "FILE",
     "the same for the side after"},
    {"before-symbols", 0, OPTION_LIST, SETTING(binaries[SIDE_BEFORE].symbol_lists), "LIST",
     "as --symbols, for the side before alone"},
    {"after-symbols", 0, OPTION_LIST, SETTING(binaries[SIDE_AFTER].symbol_lists), "LIST",
     "the same for the side after"},
    {0},
};

static bool check_diff(void *untyped, struct error *error)
{
    struct diff_settings *settings = untyped;

    return !settings->gate || units_parse_percent(settings->gate, &settings->most_growth, error) ||
           error_prefix(error, "--fail-above");
}

/* Takes over the message. Both sides may be one file, so a warning may come twice. */
static void warn(struct diff_settings *settings, struct message warning, const char *remedy)
{
    if (remedy && *remedy)
        text_append(&warning.text, "; ", remedy);
    if (settings->warnings.count < MOST_WARNINGS)
        vector_push(&settings->warnings, warning);
    else
        message_free(&warning);
}

/*
 * How often the chosen phases ran. If some ran more often than others, it is the number that gives
 * the right total: the sum of each one's mean run.
 */
static double count_repetitions(struct diff_settings *settings, const struct stream *stream,
                                const struct filter *filter, const char *path)
{
    phase_summary_list phases = phases_summarise(stream->catalog, stream->choice.type->clock);
    uint64_t fewest = UINT64_MAX;
    uint64_t most = 0;
    uint64_t names = 0;
    double all_runs = 0;
    double mean_runs = 0;

    vector_each(phase, &phases) {
        if (filter->phases.count && !name_matches_any(&filter->phases, phase->name))
            continue;

        names += map_key_of_text(0, phase->name);
        fewest = MIN(fewest, phase->count);
        most = MAX(most, phase->count);
        all_runs += (double)phase->total;
        mean_runs += (double)phase->total / (double)phase->count;
    }
    vector_free(&phases);

    if (!settings->phase_names)
        settings->phase_names = names;
    if (names != settings->phase_names)
        warn(settings,
             MESSAGE("phases-differ", "{file} has other phases than the runs before it", path),
             "compare those that all have, with --phase");
    if (fewest >= most || mean_runs <= 0)
        return (double)most;

    warn(settings,
         MESSAGE("phases-unequal",
                 "{file}: its phases ran unequally often, so rows favour the most frequent", path),
         "compare one at a time, with --phase");
    return all_runs / mean_runs;
}

/* A stretch of time is compared as it is. */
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

static bool add_run(struct reading *reading, struct diff_settings *settings,
                    enum diff_side_index side, const char *path, struct error *error)
{
    struct filter filter = reading->input.filter;
    struct pass pass = {0};

    input_switch_to(&reading->input, path);
    bool ok =
        open_run(&pass, reading, &filter, error) && pass_fold(&pass, reading, GROUP_NOTHING, error);
    double repetitions = ok && is_repeated(pass.stream, &filter)
                             ? count_repetitions(settings, pass.stream, &filter, path)
                             : 0;
    ok = ok && (diff_add(&settings->diff, side, &pass.profile, repetitions, error) ||
                error_prefix(error, "%s", path));

    caveat_list caveats = ok ? trust_caveats(pass.stream->catalog) : (caveat_list){0};
    vector_each(caveat, &caveats)
        warn(settings, message_about_file(&caveat->message, path), caveat->remedy);
    enum exit_kind end =
        ok ? exit_status_of(metadata_of(pass.stream->catalog)) : COMMAND_END_UNKNOWN;
    if (end != COMMAND_END_UNKNOWN && end != COMMAND_SUCCEEDED)
        warn(settings,
             MESSAGE("command-failed", "{file}: how its command ended: {end}", path,
                     metadata_find(metadata_of(pass.stream->catalog), METADATA_ENDED)->text),
             NULL);
    trust_free_caveats(&caveats);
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

static bool add_runs(struct reading *reading, struct diff_settings *settings,
                     enum diff_side_index side, const char *path, struct error *error)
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
        char *file = text_format("%s/%s", path, entries[i]->d_name);
        ok = ok && add_run(reading, settings, side, file, error);
        free(file);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

static bool add_side(struct reading *reading, struct diff_settings *settings,
                     enum diff_side_index side, const char *path, struct error *error)
{
    struct image_cache *images = &reading->input.images;
    size_t shared = images->named.count;
    bool ok = image_cache_load_more(images, &settings->binaries[side], error) &&
              add_runs(reading, settings, side, path, error);

    image_cache_unload(images, shared);
    return ok;
}

static bool passes_gate(const struct diff_settings *settings)
{
    const struct diff *diff = &settings->diff;
    double growth = diff_least_growth(diff);

    if (diff->sides[SIDE_BEFORE].incomplete_runs || diff->sides[SIDE_AFTER].incomplete_runs)
        console_say("an incomplete recording, or a run that crashed, cannot pass --fail-above");
    else if (diff_rates_differ(diff))
        console_say("counts of samples at different rates cannot pass --fail-above");
    else if (diff_total_change(diff).after <= 0)
        console_say("there is nothing in the side after, so it cannot pass --fail-above");
    else if (growth > settings->most_growth)
        console_say("the total grew by %s%.1f%%, which is above %g%%",
                    diff_evidence(diff) == EVIDENCE_NONE ? "" : "at least ", growth,
                    settings->most_growth);
    else
        return true;
    return false;
}

static bool show_diff(struct reading *reading, void *untyped, struct error *error)
{
    struct diff_settings *settings = untyped;
    const struct diff_side *sides = settings->diff.sides;
    char *after = text_copy(reading->input.paths.items[0]);
    struct diff_view view = {
        &settings->diff,
        {reading->subject, after},
        &settings->warnings,
        reading_row_limit(settings->limit, formats[settings->format] == diff_table)};

    bool ok = add_side(reading, settings, SIDE_BEFORE, reading->subject, error) &&
              add_side(reading, settings, SIDE_AFTER, after, error);

    if (ok && diff_rates_differ(&settings->diff))
        warn(settings, MESSAGE("rates-differ", "the sides were sampled at different rates"),
             "leave out --unit samples, to compare what the samples stand for");
    if (ok && !sides[SIDE_BEFORE].repeated_runs != !sides[SIDE_AFTER].repeated_runs)
        warn(settings,
             MESSAGE("phases-differ", "one side has only phases, and the other a whole run"),
             "record both with the same --phase");
    if (ok)
        formats[settings->format](&view, &reading->output);
    vector_each(warning, &settings->warnings)
        console_say("warning: %s", warning->text);
    if (ok && settings->gate && !passes_gate(settings))
        reading->status = EXIT_GATE;

    diff_free(&settings->diff);
    message_list_free(&settings->warnings);
    free(after);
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
