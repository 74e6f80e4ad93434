/* How often each phase ran, and for how long. */
#include "analysis/timeline/phases.h"
#include "views/render/table.h"
#include "views/report/report.h"

static void put_phases(struct aspect *aspect, const struct report_part *whole, struct json *json)
{
    const struct catalog *catalog = whole->profile->catalog;
    phase_summary_list phases = phases_summarise(catalog);
    (void)aspect;

    json_open_array(json, "phases");
    vector_each(phase, &phases) {
        json_open_row(json, NULL);
        json_text(json, "name", phase->name);
        json_text(json, "unit", unit_name(phase->unit));
        json_count(json, "count", phase->count);
        json_count(json, "start", phase->start);
        json_count(json, "end", phase->end);
        json_count(json, "total", phase->total);
        json_count(json, "min", phase->min);
        json_count(json, "median", phase->median);
        json_count(json, "max", phase->max);
        json_close(json);
    }
    json_close(json);
    vector_free(&phases);
}

static void print_phases(struct aspect *aspect, const struct report_part *whole,
                         const struct output *output)
{
    const struct catalog *catalog = whole->profile->catalog;
    struct grid grid = {0};
    (void)aspect;
    if (!catalog->phases.count)
        return;

    grid_add_figure_column(&grid, "runs");
    grid_add_figure_column(&grid, "elapsed");
    grid_add_figure_column(&grid, "min");
    grid_add_figure_column(&grid, "median");
    grid_add_figure_column(&grid, "max");
    grid_add_text_column(&grid, "phase");

    phase_summary_list phases = phases_summarise(catalog);
    vector_each(phase, &phases) {
        enum unit unit = phase->unit;

        grid_add(&grid, units_count(phase->count).text);
        grid_add(&grid, figure_with_unit((double)phase->total, unit).text);
        grid_add(&grid, figure_amount((double)phase->min, unit).text);
        grid_add(&grid, figure_amount((double)phase->median, unit).text);
        grid_add(&grid, figure_amount((double)phase->max, unit).text);
        grid_add(&grid, phase->name);
    }
    vector_free(&phases);

    fputc('\n', output->file);
    grid_finish(&grid, output);
}

struct aspect *phases_aspect(const struct aspect_setting *setting)
{
    static struct aspect aspect = {.put_keys = put_phases, .print_section = print_phases};

    (void)setting;
    return &aspect;
}
