#include "analysis/timeline/phase_profiles.h"
#include "analysis/timeline/phases.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "views/report/report_formats.h"

#define FORMAT_CHOICES "table|json|csv|gprof|pcsampl"

/* In the order of FORMAT_CHOICES. */
static bool (*const formats[])(const struct report *, const struct output *, struct error *) = {
    report_table, report_json, report_csv, report_gprof, report_pcsampl,
};

enum split {
    SPLIT_NONE = -1,
    SPLIT_THREAD,
    SPLIT_PROCESS,
    SPLIT_PHASE,
    SPLIT_MODULE,
};

struct report_settings {
    int format;
    int order;
    int split;
    uint64_t limit;
    bool has_percentiles;
};

#define SETTING(member) offsetof(struct report_settings, member)

static const struct option_spec report_options[] = {
    {"format", 0, OPTION_CHOICE, SETTING(format), FORMAT_CHOICES, "(default: table)"},
    {"sort", 's', OPTION_CHOICE, SETTING(order), ROW_ORDER_CHOICES, "(default: self)"},
    {"by", 0, OPTION_CHOICE, SETTING(split), "thread|process|phase|module", "a table for each"},
    {"limit", 'n', OPTION_NUMBER, SETTING(limit), "N",
     "rows in each table; 0 for all (default: 30 on a terminal)"},
    {"percentiles", 0, OPTION_FLAG, SETTING(has_percentiles), NULL,
     "add p50 and p99 of timed calls; slower, as it reads each one"},
    {0},
};

static void add_phases(struct report *report, const struct reading *reading,
                       struct phase_profiles *profiles)
{
    const struct stream *stream = reading->pass.stream;
    AUTO_FREE phase_summary_list phases =
        phases_summarise(stream->catalog, stream->choice.type->clock);

    if (!phases.count)
        diagnostics_warn(diagnostics_of(stream->catalog), "no-phases",
                         "this profile has no phases");
    vector_each(phase, &phases) {
        if (filter_keeps_phase(&reading->input.filter, phase->name))
            phase_profiles_report(profiles, phase->name, report);
    }
}

static bool show_report(struct reading *reading, void *untyped, struct error *error)
{
    const struct report_settings *settings = untyped;
    struct pass *pass = &reading->pass;
    enum grouping grouping = settings->split == SPLIT_THREAD    ? GROUP_THREAD
                             : settings->split == SPLIT_PROCESS ? GROUP_PROCESS
                                                                : GROUP_NOTHING;

    reading->input.ignores_threads = grouping == GROUP_NOTHING;
    reading->input.wants_durations = settings->has_percentiles;
    reading->input.filter.copies_phases = settings->split == SPLIT_PHASE;
    if (!pass_open(pass, reading, &reading->input.filter, 0, error))
        return false;

    struct phase_profiles *profiles = NULL;
    if (settings->split == SPLIT_PHASE)
        profiles = phase_profiles_open(&pass->stream, &reading->input.images, reading->is_raw,
                                       settings->has_percentiles);
    pass_add_supplements(pass, reading);
    if (!pass_fold(pass, reading, grouping, error))
        return false;

    if (grouping == GROUP_THREAD &&
        latencies_lack_threads(pass->stream->catalog, pass->profile.type))
        diagnostics_warn(diagnostics_of(pass->stream->catalog), "no-thread-totals",
                         "these totals are of whole processes; to tell threads apart, record with "
                         "--per-thread or --events");

    struct report report = {
        .order = (enum row_order)settings->order,
        .limit = reading_row_limit(settings->limit, formats[settings->format] == report_table),
        .is_grouped = settings->split != SPLIT_NONE,
    };
    report_fill(&report, &pass->profile, &pass->supplements);
    if (profiles)
        add_phases(&report, reading, profiles);
    if (settings->split == SPLIT_MODULE)
        report_add_modules(&report);

    bool ok = formats[settings->format](&report, &reading->output, error);
    if (ok && formats[settings->format] != report_table && formats[settings->format] != report_json)
        console_tracks(&pass->stream->choice);
    report_free(&report);
    return ok;
}

static int run_report(char **arguments)
{
    struct report_settings settings = {.split = SPLIT_NONE, .limit = ROWS_NOT_GIVEN};
    struct reading_plan plan = {
        &report_command,           report_options,     &settings, .shows_only_totals = true,
        .has_function_rows = true, .show = show_report};

    return reading_run(&plan, arguments);
}

const struct command report_command = {
    .name = "report",
    .usage = "[FILE...] [OPTIONS]",
    .summary = "where the time went, with a row for each function",
    .examples = "sonde report\n"
                "sonde report --sort calls --limit 10\n"
                "sonde report --by thread --focus 'parse*'\n"
                "sonde report --format json\n",
    .run = run_report,
};
