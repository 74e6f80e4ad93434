/* The `pt` source: every branch, from Intel Processor Trace. */
#include "capture/pt/session.h"
#include "capture/table.h"

#define SETTING(member) offsetof(struct pt_settings, member)

static const struct option_spec pt_options[] = {
    {"cpus", 'C', OPTION_TEXT, SETTING(cpus), "LIST",
     "only these processors, as in 0-3,8; with no command, everything that runs on them"},
    {"all-cpus", 'a', OPTION_FLAG, SETTING(is_everywhere), NULL,
     "every process; a command then only sets the duration"},
    {"comm", 0, OPTION_TEXT, SETTING(only_name), "NAME", "show only the threads of this name"},
    {"user", 0, OPTION_FLAG, SETTING(is_user_only), NULL, "only user code"},
    {"kernel", 0, OPTION_FLAG, SETTING(is_kernel_only), NULL, "only the kernel"},
    {"buffer", 0, OPTION_SIZE, SETTING(buffer_size), "SIZE",
     "each processor's trace buffer, when streaming (default: 16M, or what may be locked)"},
    {"start-at", 0, OPTION_TEXT, SETTING(start_at), "PLACE",
     "begin soon after SYMBOL[+OFFSET][@FILE] is reached, in the program or the kernel"},
    {"stop-at", 0, OPTION_TEXT, SETTING(stop_at), "PLACE", "end soon after this place is reached"},
    {"snapshot-at", 0, OPTION_TEXT, SETTING(snapshot_at), "PLACE",
     "save a snapshot when this place is first reached, and go on"},
    {"filter", 0, OPTION_LIST, SETTING(filters), "RANGE",
     "trace only in FUNCTION[@FILE] or PLACE..PLACE[@FILE]; repeatable"},
    {"stop-range", 0, OPTION_LIST, SETTING(stop_ranges), "RANGE",
     "the processor stops tracing on entering this range; repeatable"},
    {"no-tsc", 0, OPTION_FLAG, SETTING(has_no_tsc), NULL,
     "record no timestamps; only for a single thread"},
    {"no-mtc", 0, OPTION_FLAG, SETTING(has_no_mtc), NULL, "no periodic time packets"},
    {"mtc-period", 0, OPTION_TEXT, SETTING(mtc_period), "N",
     "a timing packet every 2^N crystal ticks (default: 3)"},
    {"cyc", 0, OPTION_FLAG, SETTING(has_cyc), NULL, "count cycles between packets"},
    {"cyc-threshold", 0, OPTION_TEXT, SETTING(cyc_threshold), "N",
     "cycle counts, but at most one in 2^(N-1) cycles"},
    {"psb-period", 0, OPTION_TEXT, SETTING(psb_period), "N",
     "a point from which decoding can start, every 2^N times 2K (default: 3)"},
    {"no-return-compression", 0, OPTION_FLAG, SETTING(has_no_return_compression), NULL,
     "makes the trace larger, but decoding recovers sooner from a gap"},
    {"no-branches", 0, OPTION_FLAG, SETTING(has_no_branches), NULL,
     "only time, PTWRITE and power packets"},
    {"ptwrite", 0, OPTION_FLAG, SETTING(has_ptwrite), NULL, "what PTWRITE instructions write"},
    {"fup-on-ptwrite", 0, OPTION_FLAG, SETTING(has_fup_on_ptwrite), NULL,
     "likewise, each with its address"},
    {"power", 0, OPTION_FLAG, SETTING(has_power_events), NULL, "sleep states"},
    {0},
};

static bool check_cpus(const char *text, struct error *error)
{
    AUTO_FREE id_list cpus = {0};

    return !text || perf_parse_cpus(text, &cpus) ||
           error_set(error, ERROR_USAGE, "'%s' is not a list of processors, such as 0-3,8", text);
}

static bool check_pt(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct pt_settings *settings = untyped;

    if (settings->is_kernel_only && settings->is_user_only) {
        error_set(error, ERROR_USAGE, "--kernel and --user do not go together");
        return error_advise(error, "leave out both to trace both");
    }
    if (settings->mtc_period && (settings->has_no_mtc || settings->has_no_tsc))
        return error_set(error, ERROR_USAGE, "--mtc-period does not go with --no-mtc or --no-tsc");
    if (settings->buffer_size && plan->ring_size)
        return error_set(error, ERROR_USAGE,
                         "--buffer is for streaming, and does not go with --ring");
    if (plan->target.pids.count && settings->is_everywhere)
        return error_set(error, ERROR_USAGE, "-p and --all-cpus do not go together");
    if (plan->target.pids.count || plan->command || settings->is_everywhere || settings->cpus)
        return check_cpus(settings->cpus, error);

    error_set(error, ERROR_USAGE, "there is nothing to trace");
    return error_advise(error, "name it, as in `sonde record pt -- ./app`, -p PID or --all-cpus");
}

static struct capture *open_pt(const void *settings, const struct capture_plan *plan,
                               struct error *error)
{
    return pt_session_open(&pt_kernel_pmu, settings, plan, error);
}

static void diagnose_pt(finding_list *findings)
{
    pt_pmu_diagnose(&pt_kernel_pmu, findings);
}

static enum feature_answer has_feature(const char *feature, struct error *error)
{
    return pt_pmu_has(&pt_kernel_pmu, feature, error);
}

const struct source pt_source = {
    .name = "pt",
    .summary = "every branch of any program or the kernel, from Intel Processor Trace",
    .examples = "sonde record pt --user -- ./app\n"
                "sonde record pt --ring 4M --cyc --stop-at report_error -- ./app\n"
                "sonde record pt --all-cpus --kernel --ring 16M --background\n",
    .options = pt_options,
    .settings_size = sizeof(struct pt_settings),
    .targets = TARGETS_ONE_PROCESS,
    .check = check_pt,
    .open = open_pt,
    .diagnose = diagnose_pt,
    .has_feature = has_feature,
};
