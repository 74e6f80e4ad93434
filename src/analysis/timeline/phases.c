#include "analysis/timeline/phases.h"

static uint64_t length_of(const struct phase *phase)
{
    return phase->cycles ? phase->cycles : phase->end - phase->start;
}

static int compare_runs(const void *left, const void *right)
{
    int order = strcmp(((const struct phase *)left)->name, ((const struct phase *)right)->name);
    return order ? order : COMPARE(length_of(left), length_of(right));
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct phase_summary *)left)->start,
                   ((const struct phase_summary *)right)->start);
}

/* `runs` are shortest first. */
static struct phase_summary summarise(const struct phase *runs, size_t count, enum unit unit)
{
    struct phase_summary summary = {
        .name = runs->name,
        .count = count,
        .start = UINT64_MAX,
        .unit = runs->cycles ? UNIT_CYCLES : unit,
        .min = length_of(&runs[0]),
        .median = (length_of(&runs[(count - 1) / 2]) + length_of(&runs[count / 2])) / 2,
        .max = length_of(&runs[count - 1]),
    };

    for (size_t i = 0; i < count; i++) {
        summary.start = MIN(summary.start, runs[i].start);
        summary.end = MAX(summary.end, runs[i].end);
        summary.total += length_of(&runs[i]);
        summary.stack = MAX(summary.stack, runs[i].stack);
        summary.stack_is = MAX(summary.stack_is, runs[i].stack_is);
    }
    return summary;
}

phase_summary_list phases_summarise(const struct catalog *catalog, enum unit clock)
{
    phase_summary_list summaries = {0};
    AUTO_FREE VECTOR(struct phase) runs = {0};
    bool has_cycles = true;

    vector_each(phase, &catalog->phases) {
        vector_push(&runs, *phase);
        has_cycles = has_cycles && phase->cycles;
    }
    vector_each(run, &runs)
        run->cycles = has_cycles ? run->cycles : 0;
    vector_sort(&runs, compare_runs);

    for (size_t first = 0, end = 0; first < runs.count; first = end) {
        while (end < runs.count && strcmp(runs.items[end].name, runs.items[first].name) == 0)
            end++;
        vector_push(&summaries, summarise(&runs.items[first], end - first, clock));
    }

    vector_sort(&summaries, compare_starts);
    return summaries;
}

static void put_stack(struct result *result, const struct phase_summary *phase, bool has_bounds)
{
    const char *bound = phase->stack_is == PHASE_STACK_EXACT ? "exact" : "at least";

    result_put(result, "stack", "stack bytes", cell_if(phase->stack_is, cell_count(phase->stack)));
    result_put(result, "stack_is", has_bounds ? "that is" : NULL,
               cell_text(phase->stack_is ? bound : NULL));
}

struct result phases_query(const struct catalog *catalog, enum unit clock)
{
    AUTO_FREE phase_summary_list phases = phases_summarise(catalog, clock);
    struct result result = {catalog, "* name"};
    bool has_stacks = false;
    bool has_bounds = false;

    vector_each(phase, &phases) {
        has_stacks = has_stacks || phase->stack_is;
        has_bounds = has_bounds || phase->stack_is == PHASE_STACK_AT_LEAST;
    }
    vector_each(phase, &phases) {
        enum unit unit = phase->unit;

        result_add_row(&result);
        result_put(&result, "name", "phase", cell_text(phase->name));
        result_put(&result, "unit", NULL, cell_text(unit_name(unit)));
        result_put(&result, "count", "runs", cell_count(phase->count));
        result_put(&result, "start", NULL, cell_amount(phase->start, clock));
        result_put(&result, "end", NULL, cell_amount(phase->end, clock));
        result_put(&result, "total", "elapsed", cell_with_unit(cell_amount(phase->total, unit)));
        result_put(&result, "min", "min", cell_amount(phase->min, unit));
        result_put(&result, "median", "median", cell_amount(phase->median, unit));
        result_put(&result, "max", "max", cell_amount(phase->max, unit));
        if (has_stacks)
            put_stack(&result, phase, has_bounds);
    }
    return result;
}
