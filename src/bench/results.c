#include "bench/results.h"

#include "base/escape.h"
#include "views/render/json.h"
#include "views/render/table.h"
#include "views/render/trust.h"

#include <inttypes.h>
#include <math.h>

#define NO_DIFFERENCE "no detectable difference"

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
    if (fabs(difference.added) <= difference.margin)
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

static void add_count(struct table *table, uint64_t count)
{
    if (count)
        table_add(table, units_count(count).text);
}

static void add_time(struct table *table, const char *sign, double time)
{
    char text[64];

    snprintf(text, sizeof(text), "%s%s", sign, isnan(time) ? "" : units_time(time).text);
    table_add(table, isnan(time) ? NULL : text);
}

static void add_row(struct table *table, const struct comparison *comparison,
                    const struct measure *measure)
{
    struct difference difference = measure->difference;
    struct overhead overhead = bench_results_overhead(measure);
    char text[64];

    table_add(table, measure->name);
    add_count(table, comparison->depth);
    add_count(table, comparison->layers);
    add_count(table, comparison->rules);
    table_add(table, units_count(measure->calls[SIDE_BASE]).text);
    table_add(table, units_count(measure->calls[SIDE_TEST]).text);
    add_time(table, "", difference.base < 0 ? 0 : difference.base);
    add_time(table, difference.added < 0 ? "-" : "+", fabs(difference.added));

    snprintf(text, sizeof(text), "%+.1f%%", overhead.estimate);
    table_add(table, isnan(overhead.estimate) ? NULL : text);
    snprintf(text, sizeof(text), "%+.1f%% to %+.1f%%", overhead.low, overhead.high);
    table_add(table, isnan(overhead.low) ? NULL : text);
    vector_last(&table->cells)->aside = text_copy(verdict_of(measure));
}

static void print_grid(const struct bench_results *results, bool is_traced,
                       const struct output *output)
{
    const struct comparison *first = results->comparisons.items;
    bool has_calls = is_traced || results->is_micro;
    struct table table = {0};

    table_add_text_column(&table, is_traced ? "syscall" : "workload");
    if (first->depth)
        table_add_figure_column(&table, "depth");
    if (first->layers) {
        table_add_figure_column(&table, "layers");
        table_add_figure_column(&table, "rules");
    }
    table_add_figure_column(&table, has_calls ? "base calls" : "base runs");
    table_add_figure_column(&table, has_calls ? "test calls" : "test runs");
    table_add_figure_column(&table, "base");
    table_add_figure_column(&table, "added");
    table_add_figure_column(&table, "overhead");
    table_add_figure_column(&table, "99% interval");

    vector_each(comparison, &results->comparisons) {
        vector_each(measure, &comparison->measures) {
            if (measure->is_traced == is_traced)
                add_row(&table, comparison, measure);
        }
    }
    table_finish(&table, output);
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
        print_grid(results, true, output);
    }

    fputc('\n', output->file);
    output_line(output, INK_FAINT, "With no tracer, so seccomp and ptrace count too:");
    print_grid(results, false, output);

    fputc('\n', output->file);
    output_line(output, INK_FAINT, "%s %s, %s a precision of %g%%.",
                endings[ENDED_INTERRUPTED] ? "Interrupted after" : "Took",
                units_time((double)elapsed).text,
                endings[ENDED_PRECISE] == results->comparisons.count ? "and reached" : "short of",
                100 * results->precision);
}

static void put_measure(struct json *json, const struct measure *measure)
{
    struct overhead overhead = bench_results_overhead(measure);

    json_text(json, "name", measure->name);
    json_count(json, "pairs", measure->pairs.count);
    json_count(json, "base_calls", measure->calls[SIDE_BASE]);
    json_count(json, "test_calls", measure->calls[SIDE_TEST]);
    json_count_if(json, "base_errors", measure->is_traced, measure->errors[SIDE_BASE]);
    json_count_if(json, "test_errors", measure->is_traced, measure->errors[SIDE_TEST]);
    json_number(json, "base", measure->difference.base);
    json_number(json, "added", measure->difference.added);
    json_number(json, "margin", measure->difference.margin);
    json_number(json, "overhead", overhead.estimate);
    json_interval(json, "interval", overhead.low, overhead.high);
    json_text(json, "verdict", verdict_of(measure));
}

static void put_comparison(struct json *json, const struct comparison *comparison)
{
    json_open_object(json, NULL);
    json_count_if(json, "path_depth", comparison->depth, comparison->depth);
    json_count_if(json, "layers", comparison->layers, comparison->layers);
    json_count_if(json, "rules", comparison->rules, comparison->rules);
    json_text(json, "stopped_by", ending_of(comparison));
    json_count(json, "elapsed", comparison->elapsed);

    json_open_array(json, "syscalls");
    for (size_t i = 0; i + 1 < comparison->measures.count; i++) {
        json_open_row(json, NULL);
        put_measure(json, &comparison->measures.items[i]);
        json_close(json);
    }
    json_close(json);

    json_open_row(json, "untraced");
    put_measure(json, vector_last(&comparison->measures));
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
        put_comparison(&json, comparison);
    json_close(&json);
    json_close(&json);
}

static void put_csv_row(FILE *file, const struct comparison *comparison,
                        const struct measure *measure)
{
    struct overhead overhead = bench_results_overhead(measure);
    const double figures[] = {measure->difference.base, measure->difference.added,
                              overhead.estimate, overhead.low, overhead.high};

    escape_put(file, measure->name, ESCAPE_CSV);
    fputs(measure->is_traced ? ",true" : ",false", file);
    output_cell(file, 0, comparison->depth ? (double)comparison->depth : NAN);
    output_cell(file, 0, comparison->layers ? (double)comparison->layers : NAN);
    output_cell(file, 0, comparison->rules ? (double)comparison->rules : NAN);
    fprintf(file, ",%zu,%" PRIu64 ",%" PRIu64, measure->pairs.count, measure->calls[SIDE_BASE],
            measure->calls[SIDE_TEST]);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        output_cell(file, 2, figures[i]);
    fprintf(file, ",%s\n", verdict_of(measure));
}

static void print_csv(const struct bench_results *results, const struct output *output)
{
    fputs("name,traced,path_depth,layers,rules,pairs,base_calls,test_calls,base,added,overhead,"
          "interval_low,interval_high,verdict\n",
          output->file);
    vector_each(comparison, &results->comparisons) {
        vector_each(measure, &comparison->measures)
            put_csv_row(output->file, comparison, measure);
    }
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
