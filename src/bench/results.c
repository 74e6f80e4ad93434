#include "bench/results.h"

#include "views/render/csv.h"
#include "views/render/json_result.h"
#include "views/render/table.h"
#include "views/render/trust.h"

#include <math.h>

#define NO_DIFFERENCE "no detectable difference"
#define CSV_DECIMALS 2

struct overhead bench_results_overhead(const struct measure *measure)
{
    struct difference difference = measure->difference;
    double scale = difference.base > 0 ? 100 / difference.base : NAN;
    double estimate = scale * difference.added;

    return (struct overhead){estimate < -100 ? -100 : estimate, 100 * difference.low,
                             100 * difference.high};
}

static const char *verdict_of(const struct measure *measure)
{
    struct difference difference = measure->difference;

    if (!measure->calls[SIDE_BASE] != !measure->calls[SIDE_TEST])
        return "on one side only";
    if (isnan(difference.margin))
        return measure->pairs.count ? "too few rounds" : "not timed";
    if (!difference_sign(difference))
        return isnan(difference.low) ? "too few rounds" : NO_DIFFERENCE;
    return difference.added > 0 ? "slower" : "faster";
}

static const char *ending_of(const struct comparison *comparison)
{
    static const char *const names[] = {
        [ENDED_PRECISE] = "precision",
        [ENDED_OUT_OF_TIME] = "duration",
        [ENDED_INTERRUPTED] = "interrupt",
    };
    return names[comparison->ending];
}

/* A figure that a table shows as this text, if it is known. */
static struct cell figure_cell(struct cell cell, const char *text)
{
    cell.decimals = CSV_DECIMALS;
    cell.text = cell.is_known ? text : NULL;
    return cell;
}

static void put_estimates(struct result *result, const struct measure *measure)
{
    struct difference difference = measure->difference;
    struct overhead overhead = bench_results_overhead(measure);
    char text[64];

    result_put(result, "base", "base",
               figure_cell(cell_measure(difference.base, UNIT_NANOSECONDS),
                           units_time(fmax(difference.base, 0)).text));
    snprintf(text, sizeof(text), "%s%s", difference.added < 0 ? "-" : "+",
             units_time(fmax(fabs(difference.added), 0)).text);
    result_put(result, "added", "added",
               figure_cell(cell_measure(difference.added, UNIT_NANOSECONDS), text));
    result_put_in(result, IN_JSON, "margin", cell_measure(difference.margin, UNIT_NANOSECONDS));
    snprintf(text, sizeof(text), "%+.1f%%", overhead.estimate);
    result_put(result, "overhead", "overhead",
               figure_cell(cell_measure(overhead.estimate, UNIT_EVENTS), text));
    snprintf(text, sizeof(text), "%+.1f%% to %+.1f%%", overhead.low, overhead.high);
    result_put(result, "interval", "99% interval",
               figure_cell(cell_interval(overhead.low, overhead.high), text));
}

/* JSON has these in the comparison, and not in each of its rows. */
static void put_setting(struct result *result, const char *key, const char *heading, uint64_t value)
{
    result_put_in(result, IN_CSV, key, cell_if(value, cell_count(value)));
    result_put(result, NULL, value ? heading : NULL, cell_count(value));
}

static void put_measure(struct result *result, const struct bench_results *results,
                        const struct comparison *comparison, const struct measure *measure)
{
    bool is_traced = measure->is_traced;
    bool has_calls = is_traced || results->is_micro;

    result_add_row(result);
    result_put(result, "name", is_traced ? "syscall" : "workload", cell_text(measure->name));
    result_put_in(result, IN_CSV, "traced", cell_flag(is_traced));
    put_setting(result, "path_depth", "depth", comparison->depth);
    put_setting(result, "layers", "layers", comparison->layers);
    put_setting(result, "rules", "rules", comparison->rules);
    result_put(result, "pairs", NULL, cell_count(measure->pairs.count));
    result_put(result, "base_calls", has_calls ? "base calls" : "base runs",
               cell_count(measure->calls[SIDE_BASE]));
    result_put(result, "test_calls", has_calls ? "test calls" : "test runs",
               cell_count(measure->calls[SIDE_TEST]));
    result_put_in(result, IN_JSON, "base_errors",
                  cell_if(is_traced, cell_count(measure->errors[SIDE_BASE])));
    result_put_in(result, IN_JSON, "test_errors",
                  cell_if(is_traced, cell_count(measure->errors[SIDE_TEST])));
    put_estimates(result, measure);
    result_put(result, "verdict", NULL, cell_text(verdict_of(measure)));
    result_note(result, "%s", verdict_of(measure));
}

enum measure_kind {
    UNTRACED = 1,
    TRACED = 2,
};

/* The measures of a set of kinds: in one comparison, or in all if that is null. */
static struct result query_measures(const struct bench_results *results,
                                    const struct comparison *only, unsigned kinds)
{
    struct result result = {0};

    vector_each(comparison, &results->comparisons) {
        vector_each(measure, &comparison->measures) {
            if ((!only || comparison == only) && kinds & (measure->is_traced ? TRACED : UNTRACED))
                put_measure(&result, results, comparison, measure);
        }
    }
    return result;
}

static void print_table(const struct bench_results *results, const struct output *output)
{
    size_t endings[ENDED_INTERRUPTED + 1] = {0};
    uint64_t elapsed = 0;
    bool has_traced = false;

    vector_each(comparison, &results->comparisons) {
        endings[comparison->ending]++;
        elapsed += comparison->elapsed;
        has_traced = has_traced || comparison->measures.count > 1;
    }

    output_line(output, INK_PLAIN, "%s, %s", results->workload, results->test);
    if (has_traced) {
        fputc('\n', output->file);
        output_line(output, INK_FAINT,
                    "Inside the kernel, less %.1f ns for the tracer:", results->bpf_tracer_cost);
        table_print(query_measures(results, NULL, TRACED), output);
    }

    fputc('\n', output->file);
    output_line(output, INK_FAINT, "With no tracer, so seccomp and ptrace count too:");
    table_print(query_measures(results, NULL, UNTRACED), output);

    fputc('\n', output->file);
    output_line(output, INK_FAINT, "%s %s, %s a precision of %g%%.",
                endings[ENDED_INTERRUPTED] ? "Interrupted after" : "Took",
                units_time((double)elapsed).text,
                endings[ENDED_PRECISE] == results->comparisons.count ? "and reached" : "short of",
                100 * results->precision);
}

static void put_comparison(struct json *json, const struct bench_results *results,
                           const struct comparison *comparison)
{
    json_open_object(json, NULL);
    json_count_if(json, "path_depth", comparison->depth, comparison->depth);
    json_count_if(json, "layers", comparison->layers, comparison->layers);
    json_count_if(json, "rules", comparison->rules, comparison->rules);
    json_text(json, "stopped_by", ending_of(comparison));
    json_count(json, "elapsed", comparison->elapsed);

    json_result(json, "syscalls", query_measures(results, comparison, TRACED));
    json_open_row(json, "untraced");
    json_members(json, query_measures(results, comparison, UNTRACED));
    json_close(json);
    json_close(json);
}

static void print_json(const struct bench_results *results, const struct output *output)
{
    struct json json;

    json_begin(&json, output->file);
    json_text(&json, "workload", results->workload);
    json_text(&json, "test", results->test);
    json_text(&json, "unit", "ns");
    json_number(&json, "confidence", 1 - COMPARISON_RISK);
    json_number(&json, "precision", 100 * results->precision);
    json_number(&json, "probe_cost", results->bpf_tracer_cost > 0 ? results->bpf_tracer_cost : NAN);
    json_count_if(&json, "cpu", results->cpu >= 0, (uint64_t)results->cpu);
    json_count_if(&json, "landlock_abi", results->landlock_abi, (uint64_t)results->landlock_abi);

    trust_put_warnings(&json, &results->diagnostics);

    json_open_array(&json, "comparisons");
    vector_each(comparison, &results->comparisons)
        put_comparison(&json, results, comparison);
    json_close(&json);
    json_close(&json);
}

static void print_csv(const struct bench_results *results, const struct output *output)
{
    csv_print(query_measures(results, NULL, TRACED | UNTRACED), true, output->file);
}

void bench_results_print(const struct bench_results *results, int format,
                         const struct output *output)
{
    static void (*const formats[])(const struct bench_results *, const struct output *) = {
        print_table,
        print_json,
        print_csv,
    };
    formats[format](results, output);
}

void bench_results_free(struct bench_results *results)
{
    vector_each(comparison, &results->comparisons)
        comparison_free(comparison);
    vector_free(&results->comparisons);
    diagnostics_free(&results->diagnostics);
    free(results->workload);
    free(results->test);
}
