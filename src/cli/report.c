#include "views/report/report.h"
#include "analysis/stats/latencies.h"

#include "analysis/timeline/phases.h"
#include "cli/reading.h"
#include "symbols/names.h"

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
};

struct report_settings {
    int format;
    int order;
    int split;
    uint64_t limit;
};

#define SETTING(member) offsetof(struct report_settings, member)

static const struct option_spec report_options[] = {
    {"format", 0, OPTION_CHOICE, SETTING(format), FORMAT_CHOICES, "(default: table)"},
    {"sort", 's', OPTION_CHOICE, SETTING(order), ROW_ORDER_CHOICES, "(default: self)"},
    {"by", 0, OPTION_CHOICE, SETTING(split), "thread|process|phase", "a table for each"},
    {"limit", 'n', OPTION_NUMBER, SETTING(limit), "N",
     "rows in each table; 0 for all (default: 30 on a terminal)"},
    {0},
};

typedef VECTOR(struct pass *) pass_list;

static bool is_selected(const text_list *patterns, const char *phase)
{
    return phase && (!patterns->count || name_matches_any(patterns, phase));
}

/* Phases can overlap and nest, so each takes a pass of its own. */
static bool add_phases(struct report *report, struct reading *reading, pass_list *passes,
                       struct error *error)
{
    struct catalog *catalog = reading->pass.stream->catalog;
    phase_summary_list phases = phases_summarise(catalog, reading->pass.profile.type->clock);
    bool ok = true;

    if (!phases.count)
        diagnostics_warn(diagnostics_of(catalog), "no-phases", "this profile has no phases");
    for (size_t i = 0; ok && i < phases.count; i++) {
        char *name = (char *)phases.items[i].name;
        if (!is_selected(&reading->input.filter.phases, name))
            continue;

        struct filter filter = reading->input.filter;
        struct pass *pass = memory_new(struct pass);
        filter.phases = (text_list){.items = &name, .count = 1};
        vector_push(passes, pass);

        ok = pass_open(pass, reading, &filter, 0, error);
        if (ok)
            pass_add_sections(pass, reading);
        ok = ok && pass_fold(pass, reading, GROUP_NOTHING, error);
        if (ok)
            report_add_phase(report, name, &pass->profile, &pass->sections);
    }
    vector_free(&phases);
    return ok;
}

static bool show_report(struct reading *reading, void *untyped, struct error *error)
{
    const struct report_settings *settings = untyped;
    struct pass *pass = &reading->pass;
    enum grouping grouping = settings->split == SPLIT_THREAD    ? GROUP_THREAD
                             : settings->split == SPLIT_PROCESS ? GROUP_PROCESS
                                                                : GROUP_NOTHING;

    reading->input.ignores_threads = grouping == GROUP_NOTHING;
    if (!pass_open(pass, reading, &reading->input.filter, 0, error))
        return false;

    pass_add_sections(pass, reading);
    if (!pass_fold(pass, reading, grouping, error))
        return false;

    if (grouping == GROUP_THREAD &&
        latencies_lack_threads(pass->stream->catalog, pass->profile.type))
        diagnostics_warn(diagnostics_of(pass->stream->catalog), "no-thread-totals",
                         "these totals are of whole processes; to tell threads apart, record with "
                         "--per-thread or --events");

    pass_list phase_passes = {0};
    struct report report = {
        .order = (enum row_order)settings->order,
        .limit = reading_row_limit(settings->limit, formats[settings->format] == report_table),
        .is_grouped = settings->split != SPLIT_NONE,
    };
    report_fill(&report, &pass->profile, &pass->sections);
    bool ok =
        (settings->split != SPLIT_PHASE || add_phases(&report, reading, &phase_passes, error)) &&
        formats[settings->format](&report, &reading->output, error);

    report_free(&report);
    vector_each(phase_pass, &phase_passes) {
        pass_free(*phase_pass);
        free(*phase_pass);
    }
    vector_free(&phase_passes);
    return ok;
}

static int run_report(char **arguments)
{
    struct report_settings settings = {.split = SPLIT_NONE, .limit = ROWS_NOT_GIVEN};
    struct reading_plan plan = {&report_command, report_options, &settings,
                                .shows_only_totals = true, .show = show_report};

    return reading_run(&plan, arguments);
}

const struct command report_command = {
    .name = "report",
    .usage = "[FILE...] [OPTIONS]",
    .summary = "where the time went, a function a row",
    .examples = "sonde report\n"
                "sonde report --sort calls --limit 10\n"
                "sonde report --by thread --focus 'parse*'\n"
                "sonde report --format json\n",
    .run = run_report,
};
