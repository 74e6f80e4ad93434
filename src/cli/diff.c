#include "views/report/diff.h"

#include "cli/console.h"
#include "cli/diff_recording.h"
#include "cli/diff_side.h"
#include "cli/reading.h"
#include "views/report/diff_gate.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define DEFAULT_DURATION (50 * SECOND)
#define DEFAULT_PRECISION 1.0
#define MARKDOWN_ROWS 10
#define RUNNING_ROWS 30

/* In the order of --format's choices. */
static void (*const formats[])(const struct diff_view *, const struct output *) = {
    diff_table,
    diff_json,
    diff_flame,
    diff_markdown,
};

struct diff_settings {
    int format;
    uint64_t limit;
    const char *most_growth;
    const char *precision;
    struct gate gate;
    struct paired_plan running;
    struct symbol_search binaries[SIDES];

    struct reading *reading;
    struct diff diff;
    int interruption;
};

#define SETTING(member) offsetof(struct diff_settings, member)

static const struct option_spec diff_options[] = {
    {"format", 0, OPTION_CHOICE, SETTING(format), "table|json|svg|markdown",
     "svg is a differential flame graph (default: table)"},
    {"limit", 'n', OPTION_NUMBER, SETTING(limit), "N",
     "rows; 0 for all (default: 30 on a terminal or with --run, 10 in Markdown)"},
    {"fail-above", 0, OPTION_TEXT, SETTING(most_growth), "PERCENT",
     "the gate: exit with 3 if it grew by more, or a run is incomplete"},
    {"function", 0, OPTION_LIST, SETTING(gate.functions), "GLOB",
     "judge these functions, and not the whole program; repeatable"},
    {"measure", 0, OPTION_CHOICE, SETTING(gate.measure), GATE_MEASURE_CHOICES,
     "what to judge; relative is to the rest of the program (default: total)"},
    {"require-evidence", 0, OPTION_FLAG, SETTING(gate.needs_evidence), NULL,
     "exit with 4 if the result is inconclusive"},
    {"paired", 0, OPTION_FLAG, SETTING(diff.is_paired), NULL,
     "the two folders' files were recorded in pairs, in order of name"},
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

static const struct option_spec recording_options[] = {
    {"run", 0, OPTION_LIST, SETTING(running.commands), "CMD",
     "record this command; give it twice, for before and after (a number is the filter)"},
    {"record", 0, OPTION_TEXT, SETTING(running.source), "'SOURCE [OPTIONS]'",
     "how to record (default: samples, or what --measure needs)"},
    {"duration", 0, OPTION_TIME, SETTING(running.duration), "TIME",
     "stop after this long in all (default: 50s)"},
    {"max-pairs", 0, OPTION_COUNT, SETTING(running.most_pairs), "N",
     "or after this many pairs of runs"},
    {"precision", 0, OPTION_TEXT, SETTING(precision), "PERCENT",
     "or at this margin (default: 1; with a gate, at its verdict)"},
    {"ignore-failure", 0, OPTION_FLAG, SETTING(running.may_fail), NULL,
     "go on if a command's exit status is not 0"},
    {"save", 0, OPTION_TEXT, SETTING(running.folder), "DIR",
     "keep the recordings in DIR/before and DIR/after"},
    {0},
};

static bool runs_commands(const struct diff_settings *settings)
{
    return settings->running.commands.count;
}

/* `--run N` is a filter of every command that reads, and no command is a number. */
static bool sort_out_runs(void *untyped, struct filter *filter)
{
    struct diff_settings *settings = untyped;
    text_list *commands = &settings->running.commands;

    for (size_t i = 0; i < commands->count;) {
        uint64_t number = 0;
        if (units_parse_count(commands->items[i], &number, IGNORED_ERROR) && number) {
            filter->run = number;
            vector_remove(commands, i);
        } else {
            i++;
        }
    }
    return runs_commands(settings);
}

static bool parse_percent(const char *option, const char *text, double *percent,
                          struct error *error)
{
    return !text || units_parse_percent(text, percent, error) ||
           error_prefix(error, "--%s", option);
}

static bool check_running(struct diff_settings *settings, struct error *error)
{
    struct paired_plan *running = &settings->running;

    if (!runs_commands(settings))
        return !(running->source || running->duration || running->most_pairs ||
                 settings->precision || running->may_fail || running->folder) ||
               error_set(error, ERROR_USAGE,
                         "--record, --duration, --max-pairs, --precision, "
                         "--ignore-failure and --save need --run");

    if (running->commands.count != SIDES) {
        error_set(error, ERROR_USAGE, "give --run twice, for the command before and the one after");
        return error_advise(error, "as in: sonde diff --run './old input' --run './new input'");
    }

    running->gate = &settings->gate;
    running->duration = running->duration ? running->duration : DEFAULT_DURATION;
    running->precision = settings->most_growth ? NAN : DEFAULT_PRECISION;
    return parse_percent("precision", settings->precision, &running->precision, error) &&
           diff_recording_check(running, error);
}

static bool check_diff(void *untyped, struct error *error)
{
    struct diff_settings *settings = untyped;
    struct gate *gate = &settings->gate;

    if (!gate->functions.count && gate->measure != GATE_ON_TOTAL &&
        gate->measure != GATE_ON_INSTRUCTIONS)
        return error_set(error, ERROR_USAGE, "--measure %s needs --function",
                         gate_measure_name(gate->measure));
    return parse_percent("fail-above", settings->most_growth, &gate->limit, error) &&
           check_running(settings, error);
}

/* The two commands would say the same, and a gate on calls leaves out the sampler itself. */
static bool is_worth_saying(const void *untyped, const char *code)
{
    const struct diff_settings *settings = untyped;

    if (!runs_commands(settings))
        return true;
    if (settings->gate.measure == GATE_ON_CALLS && !settings->running.source &&
        (strcmp(code, "no-sampler") == 0 || strcmp(code, "counted-time-in-callers") == 0))
        return false;
    return !diff_has_warning(&settings->diff, code);
}

static bool add_run(struct diff_settings *settings, enum side_index side, const char *path,
                    bool keeps_incomplete, struct error *error)
{
    struct diff_side_plan plan = {
        .side = side,
        .name = runs_commands(settings) ? settings->running.commands.items[side] : path,
        .skips_incomplete = !keeps_incomplete,
        .is_worth_saying = is_worth_saying,
        .context = settings,
    };

    input_switch_to(&settings->reading->input, path);
    return diff_side_read(&settings->diff, settings->reading, &plan, error);
}

/* Not what `sonde record` leaves beside a recording. */
static int may_be_run(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR &&
           fnmatch("*.old", entry->d_name, 0) != 0 && fnmatch("*.sonde.log", entry->d_name, 0) != 0;
}

static bool add_runs(struct diff_settings *settings, enum side_index side, const char *path,
                     bool keeps_incomplete, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return add_run(settings, side, path, keeps_incomplete, error);

    struct dirent **entries;
    int count = scandir(path, &entries, may_be_run, alphasort);
    if (count < 0)
        return error_set_system(error, "cannot read %s", path);

    bool ok = count || error_set(error, ERROR_NOT_FOUND, "there are no recordings in %s", path);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = text_format("%s/%s", path, entries[i]->d_name);
        ok = ok && add_run(settings, side, file, keeps_incomplete, error);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

static bool add_to_side(void *untyped, enum side_index side, const char *path,
                        bool keeps_incomplete, struct error *error)
{
    struct diff_settings *settings = untyped;
    struct image_cache *images = &settings->reading->input.images;
    size_t shared = images->named.count;
    bool ok = image_cache_load_more(images, &settings->binaries[side], error) &&
              add_runs(settings, side, path, keeps_incomplete, error);

    image_cache_unload(images, shared);
    return ok;
}

static bool read_sides(struct diff_settings *settings, const char *const paths[SIDES],
                       struct error *error)
{
    const struct diff_side *sides = settings->diff.sides;
    if (!add_to_side(settings, SIDE_BASE, paths[SIDE_BASE], true, error) ||
        !add_to_side(settings, SIDE_TEST, paths[SIDE_TEST], true, error))
        return false;

    return !settings->diff.is_paired || sides[SIDE_BASE].runs == sides[SIDE_TEST].runs ||
           error_set(error, ERROR_MISMATCH,
                     "--paired needs as many runs before as after, and there are %zu and %zu",
                     sides[SIDE_BASE].runs, sides[SIDE_TEST].runs);
}

static bool record_sides(struct diff_settings *settings, struct diff_session *session,
                         struct error *error)
{
    settings->diff.is_paired = true;
    settings->running.add_run = add_to_side;
    settings->running.context = settings;
    return diff_recording_run(&settings->running, &settings->diff, session, &settings->interruption,
                              error);
}

/* With no limit, evidence is an interval, and from --run one that is as narrow as was asked. */
static int status_without_limit(const struct diff_view *view, bool needs_evidence)
{
    double margin = gate_margin(view->outcome);

    if (view->outcome->obstacle)
        return EXIT_FAILURE;
    if (!needs_evidence || (view->session ? margin <= view->session->precision : isfinite(margin)))
        return EXIT_SUCCESS;

    if (view->session && isfinite(margin))
        console_say("inconclusive: the margin is %.1f%%, and the goal was %g%%; raise --duration "
                    "or --precision",
                    margin, view->session->precision);
    else
        console_say("inconclusive: there are too few runs for an interval");
    return EXIT_NO_EVIDENCE;
}

/* Says why, unless all is well. */
static int status_of(const struct diff_view *view, const struct gate *gate)
{
    AUTO_FREE char *reason = view->gate ? diff_gate_explain(view) : NULL;
    enum gate_verdict verdict = view->outcome->verdict;

    if (reason)
        console_say("%s", reason);
    if (isnan(gate->limit))
        return status_without_limit(view, gate->needs_evidence);
    if (verdict == GATE_FAIL)
        return EXIT_GATE;
    return verdict == GATE_INCONCLUSIVE && gate->needs_evidence ? EXIT_NO_EVIDENCE : EXIT_SUCCESS;
}

static uint64_t row_limit(const struct diff_settings *settings)
{
    bool is_table = formats[settings->format] == diff_table;

    if (formats[settings->format] == diff_markdown && settings->limit == ROWS_NOT_GIVEN)
        return MARKDOWN_ROWS;
    if (is_table && runs_commands(settings) && settings->limit == ROWS_NOT_GIVEN)
        return RUNNING_ROWS;
    return reading_row_limit(settings->limit, is_table);
}

static bool show_diff(struct reading *reading, void *untyped, struct error *error)
{
    struct diff_settings *settings = untyped;
    const struct gate *gate = &settings->gate;
    AUTO_FREE char *after = text_copy(reading->input.paths.items[0]);
    struct gate_outcome outcome = {0};
    struct diff_session session = {0};
    struct diff_view view = {
        .diff = &settings->diff,
        .names = {reading->subject, after},
        .limit = row_limit(settings),
        .gate = settings->most_growth || gate->functions.count ? gate : NULL,
        .outcome = &outcome,
    };

    settings->reading = reading;
    settings->diff.keeps_runs = view.gate;
    if (gate->measure == GATE_ON_INSTRUCTIONS)
        reading->input.unit = UNIT_INSTRUCTIONS;
    if (runs_commands(settings)) {
        view.session = &session;
        view.names[SIDE_BASE] = settings->running.commands.items[SIDE_BASE];
        view.names[SIDE_TEST] = settings->running.commands.items[SIDE_TEST];
    }

    bool ok = view.session ? record_sides(settings, &session, error)
                           : read_sides(settings, view.names, error);
    if (ok) {
        changes_check_sides(&settings->diff);
        gate_check_totals(gate, &settings->diff);
        outcome = gate_judge(gate, &settings->diff);
        formats[settings->format](&view, &reading->output);
    }
    vector_each(warning, &settings->diff.warnings)
        console_say("warning: %s", warning->text);
    if (ok)
        reading->status = status_of(&view, gate);

    gate_outcome_free(&outcome);
    diff_free(&settings->diff);
    return ok;
}

static int run_diff(char **arguments)
{
    struct diff_settings settings = {.limit = ROWS_NOT_GIVEN, .gate.limit = NAN};
    struct reading_plan plan = {
        .command = &diff_command,
        .options = diff_options,
        .settings = &settings,
        .subject = "profiles",
        .reads_one_file = true,
        .needs_file = true,
        .shows_only_totals = true,
        .recording_options = recording_options,
        .makes_files = sort_out_runs,
        .check = check_diff,
        .show = show_diff,
    };

    int status = reading_run(&plan, arguments);
    return settings.interruption ? 128 + settings.interruption : status;
}

const struct command diff_command = {
    .name = "diff",
    .usage = "(BEFORE AFTER | --run CMD --run CMD) [OPTIONS]",
    .summary = "what changed between two profiles, two folders of runs, or two commands",
    .examples =
        "sonde diff profile.sonde.old profile.sonde\n"
        "sonde diff --run './old input' --run './new input' --fail-above 5\n"
        "sonde diff --run ./old --run ./new --function parse --measure relative --fail-above 5\n"
        "sonde diff before/ after/ --fail-above 5 --require-evidence --format markdown\n"
        "sonde diff a.bin b.bin --before-elf a.elf --after-elf b.elf\n"
        "sonde diff before/ after/ --format svg > diff.svg\n",
    .run = run_diff,
};
