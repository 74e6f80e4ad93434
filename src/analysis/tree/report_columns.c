/* The columns of a report's rows. docs/json.md describes the keys. */
#include "analysis/stats/wilson.h"
#include "analysis/tree/report.h"
#include "base/units.h"

#define NO_FUNCTION UINT32_MAX

#define FUNCTION_TABLE "self share interval total * name"
#define LATENCY_TABLE "self share calls errors mean rse stddev min p50 p99 * name"
#define CSV_ORDER "name module calls self total mean min max unit file line address * group"

struct row_query {
    struct result result;
    const struct report_part *part;
    const struct track_type *type;
    bool is_of_latencies;
};

static const char *heading_if(bool is_shown, const char *heading)
{
    return is_shown ? heading : NULL;
}

/* Beside the percentiles, which are whole numbers, a table rounds the other durations too. */
static struct cell duration_cell(const struct row_query *query, double duration)
{
    return cell_measure(query->is_of_latencies ? round(duration) : duration,
                        profile_call_unit(query->part->profile));
}

/* JSON has these as part of the function. */
static void put_place(struct result *result, uint32_t id)
{
    struct function function =
        id == NO_FUNCTION ? (struct function){0} : result->catalog->functions.items[id];

    result_put_in(result, IN_CSV, "module",
                  cell_text(id == NO_FUNCTION ? NULL : catalog_module_name(result->catalog, id)));
    result_put_in(result, IN_CSV, "file", cell_text(function.file));
    result_put_in(result, IN_CSV, "line", cell_if(function.line, cell_id(function.line)));
    result_put_in(result, IN_CSV, "address",
                  cell_text(function.address ? units_address(function.address).text : NULL));
}

static void put_figures(struct row_query *query, const struct row *row)
{
    struct result *result = &query->result;
    const struct report_part *part = query->part;
    unsigned has = query->type->capabilities;
    enum unit unit = query->type->unit;
    bool is_of_latencies = query->is_of_latencies;
    enum unit call_unit = profile_call_unit(part->profile);
    bool has_durations = is_of_latencies || part->has_durations;
    bool has_elapsed = profile_has_elapsed(part->profile);
    struct cell self = cell_amount(row->self, unit);
    struct cell share = cell_share((double)row->self, (double)part->total);
    struct cell total = cell_amount(row->total, unit);

    /* Its time is on another row: its caller's, or the kernel's. */
    if (has_elapsed ? row->has_results && !row->total
                    : row->is_counted && part->profile->is_adaptive)
        self.text = share.text = total.text = "-";
    if (is_of_latencies && has_elapsed)
        self = cell_amount(row->elapsed, call_unit);

    result_put(result, "calls", heading_if(is_of_latencies || has & HAS_CALL_COUNTS, "calls"),
               cell_if(row->knows_calls, cell_count(row->calls)));
    result_put(result, "self", is_of_latencies ? "total" : "self", self);
    result_put(result, NULL, heading_if(!is_of_latencies || !has_elapsed, "share"), share);
    result_put(result, "total",
               heading_if(!is_of_latencies && has & HAS_STACKS,
                          has & HAS_ESTIMATES ? "est. total" : "total"),
               total);
    if (has_elapsed)
        result_put(
            result, "elapsed", heading_if(!is_of_latencies, "elapsed"),
            cell_if(row->knows_calls && !row->is_counted, cell_amount(row->elapsed, call_unit)));
    result_put(result, "mean", heading_if(has_durations, "mean"),
               cell_if(row_knows_mean(row), duration_cell(query, row_mean(row))));
    result_put(result, "min", heading_if(has_durations, "min"),
               cell_if(row->timed, cell_amount(row->min, call_unit)));
    result_put(result, "max", heading_if(has_durations, "max"),
               cell_if(row->timed, cell_amount(row->max, call_unit)));
    result_put_in(result, IN_CSV, "unit", cell_text(unit_name(unit)));
}

static void put_interval(struct row_query *query, const struct row *row)
{
    const struct report_part *part = query->part;
    bool is_sampled = part->effective_samples > 0 && !query->is_of_latencies;
    struct interval interval = {NAN, NAN};

    if (is_sampled) {
        interval =
            wilson_interval((double)row->self / (double)part->total, part->effective_samples);
        result_put_in(&query->result, IN_JSON, "samples", cell_count(row->samples));
    }
    result_put(&query->result, "interval", heading_if(is_sampled, "95% interval"),
               cell_interval(interval.low, interval.high));
}

static void put_spread(struct row_query *query, const struct latency *latency)
{
    struct result *result = &query->result;
    bool is_timed = latency && latency_timed(latency);
    bool is_shown = query->is_of_latencies;

    result_put(result, "errors", heading_if(is_shown, "errors"),
               cell_if(latency, cell_count(latency ? latency->failures : 0)));
    result_put(result, "stddev", heading_if(is_shown, "stddev"),
               duration_cell(query, is_timed ? latency_deviation(latency) : NAN));
    result_put(result, "rse", heading_if(is_shown, "rse"),
               cell_share(is_timed ? latency_relative_error(latency) : NAN, 1));
}

static void put_percentiles(struct row_query *query, const struct row *row)
{
    static const struct {
        const char *key;
        unsigned percent;
    } percentiles[] = {{"p50", 50}, {"p99", 99}};
    const struct report_part *part = query->part;
    bool is_shown =
        query->is_of_latencies || (part->supplements->durations.type && part->has_durations);

    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        double duration = report_percentile(part, row, percentiles[i].percent);
        struct cell cell = cell_amount(latency_round(duration), profile_call_unit(part->profile));

        result_put(&query->result, percentiles[i].key, heading_if(is_shown, percentiles[i].key),
                   cell_if(!isnan(duration), cell));
    }
}

static void put_outcomes(struct row_query *query, const struct latency *latency)
{
    static const struct {
        const char *key;
        const char *words;
    } outcomes[OUTCOMES] = {
        [OUTCOME_RETURNED] = {"timed"},
        [OUTCOME_REFUSED] = {"refused", "refused before entry"},
        [OUTCOME_EXITED] = {"never_returned", "never returned"},
        [OUTCOME_BLOCKED] = {"blocked", "still blocked"},
    };
    struct result *result = &query->result;
    AUTO_FREE error_count_list errors = latency_errors(latency);
    struct result errnos = {0};

    vector_each(entry, &errors) {
        struct spare_name spare;
        const char *name = latency_error_name(entry->error, &spare);

        result_add_row(&errnos);
        result_put(&errnos, "name", NULL, cell_text(name));
        result_put(&errnos, "count", NULL, cell_count(entry->count));
        result_note(result, "%s %s", units_count(entry->count).text, name);
    }

    for (size_t i = 0; i < OUTCOMES; i++) {
        result_put_in(result, IN_JSON, outcomes[i].key, cell_count(latency->outcomes[i]));
        if (latency->outcomes[i] && outcomes[i].words)
            result_note(result, "%s %s", units_count(latency->outcomes[i]).text, outcomes[i].words);
    }
    result_put_in(result, IN_JSON, "errnos", cell_list(CELL_TALLY, errnos));
    result_put_in(
        result, IN_JSON, "histogram",
        cell_list(CELL_LIST,
                  latency_query_histogram(latency, profile_call_unit(query->part->profile), NULL)));
}

static void put_skid(struct row_query *query, const struct row *row)
{
    struct result *result = &query->result;
    const struct report_part *part = query->part;
    const struct skid *skid = &part->supplements->skid;
    const struct skid_finding *finding = skid_of(skid, row->function);
    struct skid_shares shares = finding
                                    ? skid_share_out(skid, finding, part->grouping, part->thread)
                                    : (struct skid_shares){0};
    const char *verdict = finding && shares.samples ? skid_verdict_name(finding->verdict) : NULL;

    result_put_in(result, IN_CSV, "skid", cell_text(verdict));
    if (verdict) {
        struct result callers = {0};
        vector_each(owner, &shares.owners) {
            struct spare_name spare;
            result_add_row(&callers);
            result_put(&callers, "name", NULL,
                       cell_text(catalog_function_name(result->catalog, owner->function, &spare)));
            result_put(&callers, "samples", NULL, cell_count(owner->samples));
        }

        result_put_in(result, IN_JSON, "skid", cell_text(verdict));
        result_put_in(result, IN_JSON, "skid_samples", cell_count(shares.samples));
        result_put_in(result, IN_JSON, "skid_callers", cell_list(CELL_LIST, callers));
        result_note(result, "%s skid", verdict);
    }
    vector_free(&shares.owners);
}

/* Why a row's figures may mislead. */
static void put_doubts(struct row_query *query, const struct row *row)
{
    struct result *result = &query->result;
    const struct report_part *part = query->part;
    uint64_t shared = shared_bins_count(&part->supplements->shared_bins, part->grouping,
                                        part->thread, row->function);
    bool is_cheap = row_is_cheaper_than_probe(row, part->profile);

    if (part->supplements->skid.catalog)
        put_skid(query, row);
    if (shared) {
        result_put_in(result, IN_JSON, "shared_samples", cell_count(shared));
        result_note(result, "shares a bin");
    }
    if (flat_has_probes(query->type))
        result_put_in(result, IN_JSON, "cheaper_than_probe", cell_flag(is_cheap));
    if (is_cheap)
        result_note(result, "cheaper than its probe");
    if (row_has_partial_calls(row)) {
        result_put_in(result, IN_JSON, "partial_calls", cell_flag(true));
        result_note(result, "some calls seen only in part");
    }

    if (part->profile->is_adaptive || row->is_counted)
        result_put_in(result, IN_JSON, "counted_only", cell_flag(row->is_counted));
    if (part->profile->is_adaptive)
        result_put_in(result, IN_CSV, "counted_only", cell_flag(row->is_counted));
    if (row->is_counted)
        result_note(result,
                    part->profile->is_adaptive ? "counted only" : "counted; some calls only");
    if (row_is_mostly_idle(row, part->profile))
        result_note(result, "mostly off the processor");
}

static void put_row(struct row_query *query, const struct row *row)
{
    struct result *result = &query->result;
    const struct latency *latency = report_latency(query->part, row);
    struct spare_name spare;

    if (query->is_of_latencies)
        result_put(result, "name", "syscall",
                   cell_text(catalog_function_name(result->catalog, row->function, &spare)));
    else
        result_put(result, "name", "function", cell_function(row->function));
    put_place(result, row->function);
    put_figures(query, row);
    put_interval(query, row);
    if (query->type->capabilities & HAS_RESULTS)
        put_spread(query, latency);
    if (query->type->capabilities & HAS_RESULTS || query->part->supplements->durations.type)
        put_percentiles(query, row);
    if (latency)
        put_outcomes(query, latency);
    put_doubts(query, row);
    if (query->part->title)
        result_put_in(result, IN_CSV, "group", cell_text(query->part->title));
}

static struct result put_rows(struct row_query query, const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        result_add_row(&query.result);
        put_row(&query, &rows[i]);
    }
    return query.result;
}

struct result report_query(const struct report_part *part)
{
    struct row_query query = {
        {part->profile->catalog, FUNCTION_TABLE, CSV_ORDER}, part, part->profile->type};

    if (!part->shown)
        put_row(&query, &(struct row){NO_FUNCTION});
    return put_rows(query, part->rows.items, part->shown);
}

struct result report_query_latencies(const struct report_part *part, const struct row *rows,
                                     size_t count)
{
    struct row_query query = {
        {part->profile->catalog, LATENCY_TABLE}, part, part->profile->type, true};

    return put_rows(query, rows, count);
}

struct result report_query_modules(const struct report *report)
{
    const struct report_part *whole = &report->whole;
    const struct track_type *type = whole->profile->type;
    const char *total = type->capabilities & HAS_ESTIMATES ? "est. total" : "total";
    struct result result = {whole->profile->catalog};

    vector_each(part, &report->groups) {
        result_add_row(&result);
        result_put(&result, NULL, "self", cell_amount(part->total, type->unit));
        result_put(&result, NULL, "share", cell_share((double)part->total, (double)whole->total));
        if (whole->effective_samples > 0) {
            struct interval interval = wilson_interval((double)part->total / (double)whole->total,
                                                       whole->effective_samples);
            result_put(&result, NULL, "95% interval", cell_interval(interval.low, interval.high));
        }
        result_put(&result, NULL, heading_if(type->capabilities & HAS_STACKS, total),
                   cell_amount(part->inclusive, type->unit));
        result_put(&result, NULL, "module", cell_text(part->title));
    }
    return result;
}
