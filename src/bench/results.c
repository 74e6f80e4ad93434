#include "bench/results.h"

#include "base/escape.h"
#include "views/render/json.h"
#include "views/render/table.h"

#include <inttypes.h>
#include <math.h>

#define NO_DIFFERENCE "no detectable difference"

struct overhead verdict_overhead(const struct measure *measure)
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

static void add_count(struct grid *grid, uint64_t count)
{
    if (count)
        grid_add(grid, units_count(count).text);
}

static void add_time(struct grid *grid, const char *sign, double time)
{
    char text[64];

    snprintf(text, sizeof(text), "%s%s", sign, isnan(time) ? "" : units_time(time).text);
    grid_add(grid, isnan(time) ? NULL : text);
}

static void add_row(struct grid *grid, const struct comparison *comparison,
                    const struct measure *measure)
{
    struct difference difference = measure->difference;
    struct overhead overhead = verdict_overhead(measure);
    char text[64];

    grid_add(grid, measure->name);
    add_count(grid, comparison->depth);
    add_count(grid, comparison->layers);
    add_count(grid, comparison->rules);
    grid_add(grid, units_count(measure->calls[SIDE_BASE]).text);
    grid_add(grid, units_count(measure->calls[SIDE_TEST]).text);
    add_time(grid, "", difference.base < 0 ? 0 : difference.base);
    add_time(grid, difference.added < 0 ? "-" : "+", fabs(difference.added));

    snprintf(text, sizeof(text), "%+.1f%%", overhead.estimate);
    grid_add(grid, isnan(overhead.estimate) ? NULL : text);
    snprintf(text, sizeof(text), "%+.1f%% to %+.1f%%", overhead.low, overhead.high);
    grid_add(grid, isnan(overhead.low) ? NULL : text);
    vector_last(&grid->cells)->aside = text_copy(verdict_of(measure));
}

static void print_grid(const struct verdicts *verdicts, bool is_traced, const struct output *output)
{
    const struct comparison *first = verdicts->comparisons.items;
    bool has_calls = is_traced || verdicts->is_micro;
    struct grid grid = {0};

    grid_add_text_column(&grid, is_traced ? "syscall" : "workload");
    if (first->depth)
        grid_add_figure_column(&grid, "depth");
    if (first->layers) {
        grid_add_figure_column(&grid, "layers");
        grid_add_figure_column(&grid, "rules");
    }
    grid_add_figure_column(&grid, has_calls ? "base calls" : "base runs");
    grid_add_figure_column(&grid, has_calls ? "test calls" : "test runs");
    grid_add_figure_column(&grid, "base");
    grid_add_figure_column(&grid, "added");
    grid_add_figure_column(&grid, "overhead");
    grid_add_figure_column(&grid, "99% interval");

    vector_each(comparison, &verdicts->comparisons) {
        vector_each(measure, &comparison->measures) {
            if (measure->is_traced == is_traced)
                add_row(&grid, comparison, measure);
        }
    }
    grid_finish(&grid, output);
}

static void print_table(const struct verdicts *verdicts, const struct output *output)
{
    size_t endings[ENDED_INTERRUPTED + 1] = {0};
    uint64_t elapsed = 0;
    bool has_traced = false;

    vector_each(comparison, &verdicts->comparisons) {
        endings[comparison->ending]++;
        elapsed += comparison->elapsed;
        has_traced = has_traced || comparison->measures.count > 1;
    }

    output_line(output, INK_PLAIN, "%s, %s", verdicts->workload, verdicts->test);
    if (has_traced) {
        fputc('\n', output->file);
        output_line(output, INK_FAINT,
                    "Inside the kernel, less %.1f ns for the tracer:", verdicts->tracer_cost);
        print_grid(verdicts, true, output);
    }

    fputc('\n', output->file);
    output_line(output, INK_FAINT, "With no tracer, so seccomp and ptrace count too:");
    print_grid(verdicts, false, output);

    fputc('\n', output->file);
    output_line(output, INK_FAINT, "%s %s, %s a precision of %g%%.",
                endings[ENDED_INTERRUPTED] ? "Interrupted after" : "Took",
                units_time((double)elapsed).text,
                endings[ENDED_PRECISE] == verdicts->comparisons.count ? "and reached" : "short of",
                100 * verdicts->precision);
}

static void put_measure(struct json *json, const struct measure *measure)
{
    struct overhead overhead = verdict_overhead(measure);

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

static void print_json(const struct verdicts *verdicts, const struct output *output)
{
    struct json json;

    json_begin(&json, output->file);
    json_text(&json, "workload", verdicts->workload);
    json_text(&json, "test", verdicts->test);
    json_text(&json, "unit", "ns");
    json_number(&json, "confidence", 1 - COMPARISON_RISK);
    json_number(&json, "precision", 100 * verdicts->precision);
    json_number(&json, "probe_cost", verdicts->tracer_cost > 0 ? verdicts->tracer_cost : NAN);
    json_count_if(&json, "cpu", verdicts->cpu >= 0, (uint64_t)verdicts->cpu);
    json_count_if(&json, "landlock_abi", verdicts->landlock_abi, (uint64_t)verdicts->landlock_abi);

    json_texts(&json, "warnings", &verdicts->warnings);

    json_open_array(&json, "comparisons");
    vector_each(comparison, &verdicts->comparisons)
        put_comparison(&json, comparison);
    json_close(&json);
    json_close(&json);
}

static void put_csv_row(FILE *file, const struct comparison *comparison,
                        const struct measure *measure)
{
    struct overhead overhead = verdict_overhead(measure);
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

static void print_csv(const struct verdicts *verdicts, const struct output *output)
{
    fputs("name,traced,path_depth,layers,rules,pairs,base_calls,test_calls,base,added,overhead,"
          "interval_low,interval_high,verdict\n",
          output->file);
    vector_each(comparison, &verdicts->comparisons) {
        vector_each(measure, &comparison->measures)
            put_csv_row(output->file, comparison, measure);
    }
}

void verdicts_print(const struct verdicts *verdicts, int format, const struct output *output)
{
    static void (*const formats[])(const struct verdicts *, const struct output *) = {
        print_table,
        print_json,
        print_csv,
    };
    formats[format](verdicts, output);
}

void verdicts_free(struct verdicts *verdicts)
{
    vector_each(comparison, &verdicts->comparisons)
        comparison_free(comparison);
    vector_free(&verdicts->comparisons);
    text_list_free(&verdicts->warnings);
    free(verdicts->workload);
    free(verdicts->test);
}
