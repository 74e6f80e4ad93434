/* Calls that have results, such as system calls: their errors, spread and histograms. */
#include "analysis/stats/latencies.h"
#include "base/escape.h"
#include "views/render/table.h"
#include "views/report/report.h"

#include <math.h>

#define MOST_HISTOGRAMS 3
#define MOST_SECTION_ROWS 10
#define BAR_WIDTH 40

struct latency_view {
    struct report_section section;
    struct catalog *catalog;
    struct latencies latencies;
    char *remark;
};

static const struct {
    const char *key;
    const char *words;
} untimed[OUTCOMES] = {
    [OUTCOME_REFUSED] = {"refused", "refused before entry"},
    [OUTCOME_EXITED] = {"never_returned", "never returned"},
    [OUTCOME_BLOCKED] = {"blocked", "still blocked"},
};

static struct latency_view *view_of(struct report_section *section)
{
    return CONTAINER_OF(section, struct latency_view, section);
}

static const struct latency *latency_of(struct report_section *section,
                                        const struct report_part *part, const struct row *row)
{
    return latencies_find(&view_of(section)->latencies, part->grouping, part->thread,
                          row->function);
}

/* NAN stands for a figure that is not known. */
struct latency_spread {
    double deviation;
    double relative_error;
    double p50;
    double p99;
};

static struct latency_spread spread_of(const struct latency *latency)
{
    if (!latency || !latency_timed(latency))
        return (struct latency_spread){NAN, NAN, NAN, NAN};
    return (struct latency_spread){latency_deviation(latency), latency_relative_error(latency),
                                   latency_percentile(latency, 50),
                                   latency_percentile(latency, 99)};
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    (void)error;
    latencies_take(&CONTAINER_OF(sink, struct latency_view, section.sink)->latencies, batch);
    return true;
}

static void finish(struct report_section *section, const struct profile *profile)
{
    struct latency_view *view = view_of(section);

    latencies_add_up(&view->latencies, profile->tree->grouping);
    if (view->latencies.lacks_details)
        diagnostics_warn(diagnostics_of(view->catalog), "summary-no-latencies",
                         "--summary kept no errors or percentiles of system calls");
}

static uint64_t whole_number(double number)
{
    return number + 0.5 < (double)UINT64_MAX ? (uint64_t)(number + 0.5) : UINT64_MAX;
}

/* The tree's mean is over all calls, and ours over those that have a duration. */
static void amend_row(struct report_section *section, const struct report_part *part,
                      struct row *row)
{
    const struct latency *latency = latency_of(section, part, row);
    row->has_results = latency;
    if (!latency || !latency_timed(latency))
        return;

    row->durations = whole_number(latency_mean(latency) * (double)row->calls);
    row->min = whole_number(latency_correct(latency, (double)latency->min));
    row->max = whole_number(latency_correct(latency, (double)latency->max));
}

static uint64_t octave_start(size_t octave)
{
    return !octave ? 0 : octave < LATENCY_OCTAVES ? UINT64_C(1) << (octave - 1) : UINT64_MAX;
}

static void put_histogram(const struct latency *latency, struct json *json)
{
    uint64_t counts[LATENCY_OCTAVES] = {0};

    latency_count_octaves(latency, counts);
    json_open_array(json, "histogram");
    for (size_t i = 0; i < LATENCY_OCTAVES; i++) {
        if (!counts[i])
            continue;

        json_open_object(json, NULL);
        json_count(json, "from", octave_start(i));
        json_count(json, "to", octave_start(i + 1));
        json_count(json, "count", counts[i]);
        json_close(json);
    }
    json_close(json);
}

/* In whole nanoseconds, like the minimum and the maximum that they lie between. */
static void put_percentile(struct json *json, const char *key, double duration)
{
    json_count_if(json, key, !isnan(duration), isnan(duration) ? 0 : whole_number(duration));
}

static void put_row(struct report_section *section, const struct report_part *part,
                    const struct row *row, struct json *json)
{
    const struct latency *latency = latency_of(section, part, row);
    struct latency_spread spread = spread_of(latency);

    json_count_if(json, "errors", latency, latency ? latency->failures : 0);
    json_number(json, "stddev", spread.deviation);
    json_number(json, "rse", spread.relative_error);
    put_percentile(json, "p50", spread.p50);
    put_percentile(json, "p99", spread.p99);
    if (!latency)
        return;

    json_count(json, "timed", latency_timed(latency));
    for (size_t i = OUTCOME_RETURNED + 1; i < OUTCOMES; i++)
        json_count(json, untimed[i].key, latency->outcomes[i]);

    error_count_list errors = latency_errors(latency);
    json_open_object(json, "errnos");
    vector_each(entry, &errors)
        json_count(json, latency_error_name(entry->error, &(struct spare_name){0}), entry->count);
    json_close(json);
    vector_free(&errors);
    put_histogram(latency, json);
}

static void append_count(char **text, uint64_t count, const char *what)
{
    char *phrase = text_format("%s %s", units_count(count).text, what);

    text_append(text, ", ", phrase);
    free(phrase);
}

static const char *remark(struct report_section *section, const struct report_part *part,
                          const struct row *row)
{
    const struct latency *latency = latency_of(section, part, row);
    char **text = &view_of(section)->remark;
    if (!latency)
        return NULL;

    error_count_list errors = latency_errors(latency);
    text_replace(text, NULL);
    vector_each(entry, &errors)
        append_count(text, entry->count, latency_error_name(entry->error, &(struct spare_name){0}));
    for (size_t i = OUTCOME_RETURNED + 1; i < OUTCOMES; i++) {
        if (latency->outcomes[i])
            append_count(text, latency->outcomes[i], untimed[i].words);
    }
    vector_free(&errors);
    return *text;
}

static void put_csv(struct report_section *section, const struct report_part *part,
                    const struct row *row, FILE *file)
{
    const struct latency *latency = latency_of(section, part, row);
    struct latency_spread spread = spread_of(latency);

    output_cell(file, 0, latency ? (double)latency->failures : NAN);
    output_cell(file, 1, spread.deviation);
    output_cell(file, 6, spread.relative_error);
    output_cell(file, 0, round(spread.p50));
    output_cell(file, 0, round(spread.p99));
}

static void add_duration(struct table *table, double duration, enum unit unit)
{
    table_add(table, isfinite(duration) ? figure_amount(round(duration), unit).text : NULL);
}

static void add_row(struct table *table, struct report_section *section,
                    const struct report_part *part, const struct row *row)
{
    const struct catalog *catalog = part->profile->catalog;
    const struct latency *latency = latency_of(section, part, row);
    struct latency_spread spread = spread_of(latency);
    struct spare_name spare;
    char error[32];

    snprintf(error, sizeof(error), "%.1f%%", 100 * spread.relative_error);
    add_duration(table, (double)row->self, part->profile->type->unit);
    table_add(table, figure_share(row->self, part->total).text);
    table_add(table, units_count(row->calls).text);
    table_add(table, latency ? units_count(latency->failures).text : NULL);
    add_duration(table, row->timed ? row_mean(row) : NAN, part->profile->type->unit);
    table_add(table, isfinite(spread.relative_error) ? error : NULL);
    add_duration(table, spread.deviation, part->profile->type->unit);
    add_duration(table, row->timed ? (double)row->min : NAN, part->profile->type->unit);
    add_duration(table, spread.p50, part->profile->type->unit);
    add_duration(table, spread.p99, part->profile->type->unit);
    add_duration(table, row->timed ? (double)row->max : NAN, part->profile->type->unit);
    table_add(table, catalog_function_name(catalog, row->function, &spare));
    vector_last(&table->cells)->aside = text_copy(remark(section, part, row));
}

static void print_table(struct report_section *section, const struct report_part *part,
                        const struct row *rows, size_t count, const struct output *output)
{
    static const char *const titles[] = {"total",  "share", "calls", "errors", "mean", "rse",
                                         "stddev", "min",   "p50",   "p99",    "max"};
    struct table table = {0};

    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add_figure_column(&table, titles[i]);
    table_add_text_column(&table, "syscall");
    for (size_t i = 0; i < count; i++)
        add_row(&table, section, part, &rows[i]);
    table_finish(&table, output);
}

/* Among functions, these calls keep the usual columns, and get a table of their own below. */
static bool print_rows(struct report_section *section, const struct report *report,
                       const struct report_part *part, const struct output *output)
{
    size_t shown = report_shown(report, part);
    if (part->profile->type->capabilities & HAS_STACKS)
        return false;

    print_table(section, part, part->rows.items, shown, output);
    if (shown < part->rows.count)
        output_line(output, INK_FAINT, "and %s more; --limit 0 shows all",
                    units_count(part->rows.count - shown).text);
    return true;
}

static void print_histogram(const struct latency *latency, const char *name, enum unit unit,
                            const struct output *output)
{
    uint64_t counts[LATENCY_OCTAVES] = {0};
    uint64_t largest = 0;
    size_t first = LATENCY_OCTAVES;
    size_t last = 0;
    struct table table = {0};

    latency_count_octaves(latency, counts);
    for (size_t i = 0; i < LATENCY_OCTAVES; i++) {
        largest = MAX(largest, counts[i]);
        first = counts[i] ? MIN(first, i) : first;
        last = counts[i] ? i : last;
    }

    char *title = escape_text(name, ESCAPE_PLAIN);
    table_add_figure_column(&table, "under");
    table_add_figure_column(&table, "calls");
    table_add_text_column(&table, title);
    for (size_t i = first; i <= last; i++) {
        char bar[BAR_WIDTH + 1] = {0};
        memset(bar, '#', (size_t)ceil((double)counts[i] / (double)largest * BAR_WIDTH));
        add_duration(&table, (double)octave_start(i + 1), unit);
        table_add(&table, units_count(counts[i]).text);
        table_add(&table, bar);
    }
    fputc('\n', output->file);
    table_finish(&table, output);
    free(title);
}

static void print_section(struct report_section *section, const struct report_part *whole,
                          const struct output *output)
{
    const struct catalog *catalog = whole->profile->catalog;
    size_t most =
        whole->profile->type->capabilities & HAS_STACKS ? MOST_SECTION_ROWS : MOST_HISTOGRAMS;
    row_list rows = {0};

    vector_each(row, &whole->rows) {
        const struct latency *latency = latency_of(section, whole, row);
        if (latency && latency_timed(latency) > !(whole->profile->type->capabilities & HAS_STACKS))
            vector_push(&rows, *row);
    }

    if (rows.count && whole->profile->type->capabilities & HAS_STACKS) {
        fputc('\n', output->file);
        print_table(section, whole, rows.items, MIN(rows.count, most), output);
    } else {
        for (size_t i = 0; i < MIN(rows.count, most); i++) {
            struct spare_name spare;
            print_histogram(latency_of(section, whole, &rows.items[i]),
                            catalog_function_name(catalog, rows.items[i].function, &spare),
                            whole->profile->type->unit, output);
        }
    }
    if (rows.count > most)
        output_line(output, INK_FAINT, "--focus NAME shows another call in such detail");
    vector_free(&rows);
}

static void free_view(struct report_section *section)
{
    struct latency_view *view = view_of(section);

    latencies_free(&view->latencies);
    free(view->remark);
    free(view);
}

struct report_section *latency_section(const struct report_section_setting *setting)
{
    if (!(setting->choice->type->capabilities & HAS_RESULTS))
        return NULL;

    struct latency_view *view = memory_new(struct latency_view);
    view->catalog = setting->catalog;
    view->latencies = (struct latencies){setting->catalog, setting->is_raw};
    view->section = (struct report_section){
        .sink.take = take_batch,
        .finish = finish,
        .amend_row = amend_row,
        .put_row = put_row,
        .csv_columns = "errors,stddev,rse,p50,p99",
        .put_csv = put_csv,
        .remark = remark,
        .print_rows = print_rows,
        .print_section = print_section,
        .free = free_view,
    };
    return &view->section;
}
